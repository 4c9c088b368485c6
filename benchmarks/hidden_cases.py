"""1,000 quick data cases beside the same cases as a parametrized test under plain pytest. Run it on a quiet machine.

python benchmarks/hidden_cases.py
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COUNT, ROUNDS = 1000, 5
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


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        project, cases = Path(scratch, "project"), Path(scratch, "cases")
        subprocess.run(["git", "init", "--quiet", project], check=True)
        (project / "shop.py").write_text("def double(number):\n    return number + number\n")
        (project / "test_shop.py").write_text(TEST)
        cases.mkdir()
        (cases / "cases.yml").write_text("cases:\n" + "".join(ENTRY.format(n, 2 * n) for n in range(COUNT)))
        ours = ("heldout", "hidden", "run", str(cases), "--python", sys.executable, "--jobs", "2")
        theirs = ("pytest", "-q", "--disable-plugin-autoload")
        rounds = [(seconds(project, *ours), seconds(project, *theirs)) for _ in range(ROUNDS)]
    heldout, pytest = map(statistics.median, zip(*rounds, strict=True))
    print(f"{COUNT:,} cases: heldout {heldout:.2f} s, pytest {pytest:.2f} s: {heldout / pytest:.1f} times as long")


if __name__ == "__main__":
    main()
