"""Quick hidden cases beside the same cases under plain pytest. Run it on a quiet machine.

python benchmarks/hidden_cases.py
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COUNT, FILES, ROUNDS = 1000, 200, 3
SHOP = "def double(number):\n    return number + number\n"
SMALL_FILE = "from shop import double\n\ndef test_double():\n    assert double({0}) == {1}\n"
ENTRY = "  - name: doubles {0}\n    call: shop:double\n    args: [{0}]\n    expect: {1}\n"
TEST = f"""\
import pytest
from shop import double

@pytest.mark.parametrize("number", range({COUNT}))
def test_double(number):
    assert double(number) == 2 * number
"""


def seconds(folder: Path, *words: str) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", *words], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


def compare(cases: dict[str, str], tests: dict[str, str]) -> tuple[float, float]:
    """heldout's seconds for some files of cases, and pytest's for some of tests."""
    with tempfile.TemporaryDirectory() as scratch:
        project, hidden = Path(scratch, "project"), Path(scratch, "cases")
        subprocess.run(["git", "init", "--quiet", project], check=True)
        hidden.mkdir()
        for folder, files in ((project, {"shop.py": SHOP, **tests}), (hidden, cases)):
            for name, text in files.items():
                (folder / name).write_text(text)
        ours = ("heldout", "hidden", "run", str(hidden), "--python", sys.executable, "--jobs", "2")
        theirs = ("pytest", "-q", "--disable-plugin-autoload")
        rounds = [(seconds(project, *ours), seconds(project, *theirs)) for _ in range(ROUNDS)]
    heldout, pytest = map(statistics.median, zip(*rounds, strict=True))
    return heldout, pytest


def data_cases(count: int) -> dict[str, str]:
    return {"cases.yml": "cases:\n" + "".join(ENTRY.format(n, 2 * n) for n in range(count))}


def peak_memory() -> int:
    """Of the largest process so far."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss


def main() -> None:
    heldout, pytest = compare(data_cases(COUNT), {"test_shop.py": TEST})
    print(f"{COUNT:,} data cases: heldout {heldout:.2f} s, pytest {pytest:.2f} s: {heldout / pytest:.1f} times as long")
    memory = peak_memory()
    larger, _ = compare(data_cases(10 * COUNT), {"test_shop.py": TEST})
    print(f"Ten times as many: {larger / heldout:.1f} times as long, {peak_memory() / memory:.1f} times the memory")
    files = {f"test_{n}.py": SMALL_FILE.format(n, 2 * n) for n in range(FILES)}
    heldout, pytest = compare(files, files)
    extra = 1000 * (heldout - pytest) / FILES
    print(f"{FILES} pytest files: heldout {heldout:.2f} s, pytest {pytest:.2f} s: {extra:.0f} ms more for each file")


if __name__ == "__main__":
    main()
