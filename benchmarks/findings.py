"""What heldout shows on the corpus's pull requests: each survivor in the comment, and the statements with no mutant.

python benchmarks/findings.py [PROJECT ...] [--keep FOLDER]
"""

import argparse
import tempfile
from pathlib import Path

from corpus import PROJECTS, build, clean, mutate

from heldout.model.mutants import telling_survivors
from heldout.mutation.generate.unmutated import NO_OPERATOR


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("projects", nargs="*", metavar="PROJECT")
    parser.add_argument("--keep", type=Path, help="a folder for the JSON reports")
    arguments = parser.parse_args()
    for name in arguments.projects or PROJECTS:
        clean(built := build(name))
        with tempfile.TemporaryDirectory() as scratch:
            report = mutate(built, ["--base", "main"], (arguments.keep or Path(scratch)) / f"{name}.json")
        assert report.mutation_detail
        for mutant in telling_survivors(report.mutants):
            edit = (" ".join(text.split())[:100] for text in (mutant.original, mutant.replacement))
            print(name, mutant.path, mutant.start.line, mutant.id, *edit, sep="\t", flush=True)
        without = report.mutation_detail.unmutated
        unexplained = [f"{each.path}:{each.line}" for each in without if each.reason == NO_OPERATOR]
        print(f"# {name}: {len(report.mutants)} mutants; {len(without)} statements with none", *unexplained, flush=True)


if __name__ == "__main__":
    main()
