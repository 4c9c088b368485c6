"""The action from its first step to the status, by stage, beside an earlier commit. Run it on a quiet machine.

python benchmarks/action.py [--against COMMIT]

The project is cachetools, with the hidden set of `audit_cases/` and the default install. GitHub is the tests' fake.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from corpus import build

TOP = Path(__file__).resolve().parents[1]
sys.path.append(str(TOP / "tests"))

from support.fake_github import running_fake  # noqa: E402
from support.hosted import Hosted  # noqa: E402

MODULE = "src/cachetools/__init__.py"
STAGES = "Installing the versions|Preparing the \\w+|Guard|Hidden cases|Mutation|Comparison|Public tests on the base"


def files_at(repo: Path, commit: str) -> dict[str, bytes]:
    def git(*words: str) -> bytes:
        return subprocess.check_output(["git", *words], cwd=repo)

    paths = git("ls-tree", "-r", "--name-only", commit).decode().splitlines()
    return {path: git("show", f"{commit}:{path}") for path in paths}


def changes(base: dict[str, bytes], head: dict[str, bytes]) -> dict[str, dict[str, bytes]]:
    evicts_late = head[MODULE].replace(b"> maxsize:", b"> maxsize + 1:")
    return {
        "a release": head,
        "the same with a fault": {**head, MODULE: evicts_late},
        "documentation": {"README.rst": base["README.rst"] + b"\nOne more line.\n"},
    }


def set_up(source: Path, tool: Path) -> float:
    started = time.perf_counter()
    subprocess.run(["bash", source / ".github/action/setup.sh", tool, sys.executable], check=True)
    return time.perf_counter() - started


def check(site: Hosted, tool: Path, files: dict[str, bytes]) -> str:
    pull = site.open(files)
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    env |= site.environment("pull_request", {"action": "opened", "pull_request": {"head": {"sha": pull.head}}})
    env |= {"CI": "true", "HELDOUT_ACTION_PYTHON": sys.executable, "HELDOUT_ACTION_JOBS": "2"}
    started, status = time.perf_counter(), None
    with tempfile.TemporaryFile("w+") as log:
        command = [tool / "venv/bin/python", "-I", "-m", "heldout", "action", "--verbose"]
        with subprocess.Popen(command, env=env, stdout=log, stderr=log) as job:
            while True:
                has_ended = job.poll() is not None
                if status is None and set(site.fake.states(pull.head)) - {"pending"}:
                    status = time.perf_counter() - started
                if has_ended:
                    break
                time.sleep(0.05)
        ended, stages = time.perf_counter() - started, Counter[str]()
        log.seek(0)
        for name, seconds in re.findall(rf" s  ({STAGES}): took ([\d.]+) s", log.read()):
            stages["Installs" if name.startswith(("Installing", "Preparing")) else name] += float(seconds)
    by_stage = ", ".join(f"{name} {seconds:.1f}" for name, seconds in stages.items())
    return f"{site.status(pull)} after {status:.1f} s, the job {ended:.1f} s ({by_stage})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--against", metavar="COMMIT", help="one whose action has --verbose")
    against = parser.parse_args().against
    base, head = (files_at(build("cachetools").repo, commit) for commit in ("main", "pr"))
    cases = {file.name: file.read_bytes() for file in Path(__file__).with_name("audit_cases").glob("*.*")}
    with tempfile.TemporaryDirectory() as folder:
        scratch, sources = Path(folder), {"now": TOP}
        if against:
            archive = subprocess.check_output(["git", "-C", TOP, "archive", against, "bot", "templates", ".github"])
            subprocess.run(["tar", "-xC", scratch], input=archive, check=True)
            sources[against] = scratch
        for title, source in sources.items():
            print(f"{title}: the first step takes {set_up(source, scratch / title):.1f} s", flush=True)
        for number, (change, files) in enumerate(changes(base, head).items()):
            for title in sources:
                with running_fake() as fake:
                    site = Hosted(scratch / f"{title}-{number}", fake).start(base, cases)
                    print(f"{change}, {title}: {check(site, scratch / title, files)}", flush=True)


if __name__ == "__main__":
    main()
