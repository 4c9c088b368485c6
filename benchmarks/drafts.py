"""`heldout hidden draft`: the mutants that its cases catch, and the pull requests that they refuse.

python benchmarks/drafts.py [mutants | tuning | refactor | held-out | NAME ...] [--seeds N] [--budget SECONDS]
"""

import argparse
import tempfile
import time
from pathlib import Path

from corpus import REGRESSIONS, build, clean, heldout
from differences import chosen

FILES = {
    "humanize": "src/humanize/filesize.py",
    "cachetools": "src/cachetools/__init__.py",
    "boltons-indexedset": "boltons/setutils.py",
}


def draft(name: str, base: str, paths: list[str], options: list[str]) -> str:
    """Draft cases on `base`, and run them on `pr`."""
    clean(built := build(name))
    with tempfile.TemporaryDirectory() as scratch:
        start, folder = time.monotonic(), Path(scratch, "cases")
        drafted = heldout(built, "hidden", "draft", folder, *paths, "--base", base, *options)
        said = " ".join(drafted.stdout.splitlines()[1:3]).replace(f" to {folder}", "") or drafted.stderr
        seconds = time.monotonic() - start
        code = heldout(built, "hidden", "run", folder).returncode if folder.exists() else None
    outcome = {None: "nothing to run", 0: "passes", 1: "REFUSED"}.get(code, f"exit code {code}")
    return f"{said} {seconds:.0f} s. On the head: {outcome}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=["mutants", "tuning", "refactor"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--budget")
    arguments = parser.parse_args()
    for seed in range(arguments.seeds):
        options = ["--seed", str(seed), *(["--budget", arguments.budget] if arguments.budget else [])]
        for name, path in FILES.items() if "mutants" in arguments.names else ():
            print(f"{path}, seed {seed}: {draft(name, 'pr', [path], options)}", flush=True)
        for name in filter(REGRESSIONS.__contains__, chosen(arguments.names)):
            print(f"{name}, seed {seed}: {draft(name, 'main', REGRESSIONS[name]['files'], options)}", flush=True)


if __name__ == "__main__":
    main()
