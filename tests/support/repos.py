"""Small git repositories, and the `heldout` command run in them as a user would."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from support.preloaded import run_heldout


@dataclass
class Ran:
    code: int
    out: str
    err: str
    report: dict | None

    @property
    def text(self):
        return self.out + self.err

    @property
    def reasons(self):
        return [reason["code"] for reason in self.report["reasons"]]


class Checkout:
    def __init__(self, path: Path):
        self.path = path
        self.env = {}
        path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-qb", "main")

    def git(self, *args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        done = subprocess.run(["git", *identity, *map(str, args)], cwd=self.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        """Text is dedented, bytes are written as they are, and None deletes."""
        for name, content in files.items():
            file = self.path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                file.unlink()
            else:
                file.write_bytes(
                    content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()
                )

    def commit(self, files=None, message="change"):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def branch(self, name="pr", start="HEAD"):
        self.git("checkout", "-qb", name, start)

    def heldout(self, *args, env=None, cwd="", report=False, cold=False):
        """With `report`, adds --json and reads the file. With `cold`, Python itself starts with these variables."""
        file = self.path.parent / f"{self.path.name}-report.json"
        file.unlink(missing_ok=True)
        words = [str(word) for word in args]
        if words[:1] == ["check"] and "--repeat-budget" not in words:  # tests of the repeats ask for them
            words[1:1] = ["--repeat-budget", "0"]
        if report:
            at = words.index("--") if "--" in words else len(words)
            words[at:at] = ["--json", str(file)]
        variables = {**os.environ, **self.env, **{name: str(value) for name, value in (env or {}).items()}}
        if cold:
            command, folder = [sys.executable, "-P", "-m", "heldout", *words], self.path / cwd
            done = subprocess.run(command, cwd=folder, env=variables, input="", capture_output=True, text=True)
        else:
            done = run_heldout(words, self.path / cwd, variables)
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        return Ran(done.returncode, done.stdout, done.stderr, json.loads(file.read_text()) if file.exists() else None)


def pin(checkout, path, url, commit, files=None):
    """Commit a submodule without cloning it."""
    for key, value in {"path": path, "url": url}.items():
        checkout.git("config", "-f", ".gitmodules", f"submodule.{path}.{key}", value)
    (checkout.path / path).mkdir(parents=True, exist_ok=True)
    checkout.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    return checkout.commit(files)
