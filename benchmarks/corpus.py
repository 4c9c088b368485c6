"""The pull requests of corpus.toml and regressions.toml as git repositories, with `pr` checked out beside `main`."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heldout.model.report import Report
from heldout.report.json_report import read_report

PROJECTS: dict[str, dict[str, Any]] = tomllib.loads(Path(__file__).with_name("corpus.toml").read_text())
REGRESSIONS: dict[str, dict[str, Any]] = tomllib.loads(Path(__file__).with_name("regressions.toml").read_text())
HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "heldout-benchmarks"


@dataclass(frozen=True)
class Built:
    name: str
    repo: Path
    python: Path  # has pytest and an editable install of `repo`

    @property
    def module(self) -> str:
        return str(PROJECTS[self.name]["module"])

    @property
    def package(self) -> str:
        return str(PROJECTS[self.name]["package"])

    @property
    def tests(self) -> str:
        return str(PROJECTS[self.name].get("tests", "tests"))

    @property
    def pytest_args(self) -> list[str]:
        return list((PROJECTS | REGRESSIONS).get(self.name, {}).get("pytest_args", ()))

    @property
    def variables(self) -> dict[str, str]:
        """What a plain run of its tests needs, as with its environment activated."""
        path = f"{self.python.parent}{os.pathsep}{os.environ['PATH']}"
        return {**os.environ, "PATH": path, **PROJECTS.get(self.name, {}).get("variables", {})}


def _call(*words: str | Path, cwd: Path | None = None) -> None:
    subprocess.run(words, cwd=cwd, check=True, stdout=subprocess.DEVNULL)


def _release(name: str, version: str, sha256: str) -> Path:
    downloads = HOME / "downloads" / f"{name}-{version}"
    if not any(downloads.glob("*.tar.gz")):
        pip = (sys.executable, "-m", "pip", "download", "--quiet", "--no-deps")
        _call(*pip, "--no-binary", name, "--dest", downloads, f"{name}=={version}")
    archive = next(downloads.glob("*.tar.gz"))
    if hashlib.sha256(archive.read_bytes()).hexdigest() != sha256:
        raise SystemExit(f"{archive} is not the pinned file.")
    return archive


def _write_side(repo: Path, name: str, side: str) -> None:
    if name in PROJECTS:
        _replace_files(repo, _release(PROJECTS[name].get("distribution", name), *PROJECTS[name][side]))
        return
    item = REGRESSIONS[name]
    _replace_files(repo, _release(item["distribution"], *item["old"]))
    if side == "base":
        with tarfile.open(_release(item["distribution"], *item["new"])) as tar:
            for member in (each for each in tar if each.name.partition("/")[2] in item["files"]):
                (repo / member.name.partition("/")[2]).write_bytes(tar.extractfile(member).read())


def _replace_files(repo: Path, archive: Path) -> None:
    for entry in repo.iterdir():
        if entry.name != ".git":
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive) as tar:
        tar.extractall(scratch, filter="data")
        # Not the archive's times: two releases can share a file's time and size, and git would miss the change.
        shutil.copytree(next(Path(scratch).iterdir()), repo, dirs_exist_ok=True, copy_function=shutil.copy)


def build(name: str, *tools: str) -> Built:
    """Kept between runs. A peer in `tools` gets a repository and an environment of its own."""
    folder = HOME / "-".join((name, *tools))
    built, project = Built(name, folder / "repo", folder / "venv/bin/python"), (PROJECTS | REGRESSIONS)[name]
    if not (folder / "ready").exists():
        shutil.rmtree(folder, ignore_errors=True)
        built.repo.mkdir(parents=True)
        git = ("git", "-C", built.repo, "-c", "user.name=corpus", "-c", "user.email=corpus@example.invalid")
        _call(*git, "init", "--quiet", "--initial-branch=main")
        (built.repo / ".git/info/exclude").write_text("__pycache__/\n*.egg-info/\n")
        for side in ("base", "head"):
            if side == "head":
                _call(*git, "switch", "--quiet", "--create", "pr")
            _write_side(built.repo, name, side)
            if variables := project.get("variables"):
                (built.repo / ".heldout.yml").write_text(json.dumps({"environment": {"variables": variables}}))
            _call(*git, "add", "--all")
            _call(*git, "commit", "--quiet", "--message", side)
        uv = (sys.executable, "-m", "uv", "--quiet")
        _call(*uv, "venv", "--python", sys.executable, folder / "venv")
        packages = ("pytest", *project.get("needs", ()), *tools, "--editable", built.repo)
        _call(*uv, "pip", "install", "--compile-bytecode", "--python", built.python, *packages)
        _call(*git, "commit", "--quiet", "--all", "--allow-empty", "--amend", "--no-edit")
        (folder / "ready").touch()
    return built


def clean(built: Built) -> None:
    """Back to the commit, with no bytecode and nothing that a tool left."""
    _call("git", "checkout", "--quiet", "--", ".", cwd=built.repo)
    _call("git", "clean", "-fdq", cwd=built.repo)
    for cache in list(built.repo.rglob("__pycache__")):
        shutil.rmtree(cache)


def heldout(built: Built, *words: str | Path) -> subprocess.CompletedProcess[str]:
    """Run a command in a project, with its interpreter and its arguments for pytest if the command takes any."""
    arguments = ["--", *built.pytest_args] if {"compare", "draft"} & {*words[:2]} else []
    command = [sys.executable, "-P", "-m", "heldout", *words, "--python", built.python, *arguments]
    return subprocess.run(command, cwd=built.repo, capture_output=True, text=True, check=False)


def mutate(built: Built, scope: list[str], report: Path) -> Report:
    """Run `heldout mutate` with no cache, in the sandbox, as it always is in CI."""
    options = ["--python", str(built.python), "--no-cache", "--json", str(report.resolve())]
    command = [sys.executable, "-P", "-m", "heldout", "mutate", *scope, *options, "--", *built.pytest_args]
    subprocess.run(command, cwd=built.repo, env={**os.environ, "CI": "true"}, check=True, stdout=subprocess.DEVNULL)
    return read_report(report)
