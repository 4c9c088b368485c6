"""The comparison with the base is off in every check that a test runs, as it costs seconds and two installs.

A test that wants it asks for the fixture `with_comparison`. `heldout compare` itself is never switched off.
"""

from heldout.check import pipeline

wanted = False
_STAGE = pipeline._Run.compare
_WITHOUT_STAGE = """
from heldout.check import pipeline
from heldout.cli import main
pipeline._Run.compare = lambda run: None
main()
"""


def stage(run):
    """Stands in for the pipeline's stage, in this process."""
    if wanted:
        _STAGE(run)


def start(words):
    """The arguments with which Python starts heldout for these words."""
    checks = not {"check", "action", "demo"}.isdisjoint(words[:2])
    return ["-c", _WITHOUT_STAGE] if checks and not wanted else ["-m", "heldout"]


def configured(project):
    """A project's files for the shipped action, which only the config can reach."""
    config = project.get(".heldout.yml", b"") + b"\ncompare: {enabled: false}\n"
    return project if wanted else {**project, ".heldout.yml": config}
