import subprocess

import pytest

from support.services import FRAMEWORKS


@pytest.fixture
def compared(checkout, make_environment, sandbox):
    """Commit an application, make some edits on a branch, and give the differences by function."""
    python = make_environment("pytest", *FRAMEWORKS) / "bin/python"

    def run(files, *edits, env=None):
        checkout.commit(files)
        checkout.branch()
        for path, old, new in edits:
            assert files[path].count(old) == 1, old
            files = files | {path: files[path].replace(old, new)}
        checkout.commit(files)
        arguments = (
            "--base",
            "main",
            "--budget",
            300,
            "--python",
            python,
            "--markdown",
            checkout.path.parent / "said.md",
        )
        ran = checkout.heldout("compare", *arguments, report=True, env=env)
        assert ran.code == 0, ran.text
        run.report, run.comment = ran.report, (checkout.path.parent / "said.md").read_text()
        return {each["function"]: each for each in ran.report["differences"]}

    def passing(*sources):
        """For each branch, which of these test files pass there."""
        for number, source in enumerate(sources):
            (checkout.path / f"test_pasted_{number}.py").write_text(source)
        found = {}
        for branch in ("main", "pr"):
            checkout.git("checkout", "-q", branch)
            command = [python, "-Bm", "pytest", "-rp", "-k", "test_pasted", "-p", "no:cacheprovider"]
            printed = subprocess.run(command, cwd=checkout.path, capture_output=True, text=True).stdout
            found[branch] = [n for n in range(len(sources)) if f"PASSED test_pasted_{n}.py" in printed]
        return found

    run.passing = passing
    return run
