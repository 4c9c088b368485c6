"""Which survivors get a review comment on their line of the diff."""

import os.path
import re
from collections.abc import Sequence

from heldout.github.api import LineComment
from heldout.github.ledger import short_digest
from heldout.model.change import Change
from heldout.model.mutants import Mutant, telling_survivors
from heldout.model.report import Report
from heldout.report.comment import render_line_comment

REVIEW_SUMMARY = "The tests do not notice these edits. None of them blocks the merge by itself."
_PUSHES_WORTH = 3  # over its whole life, a pull request gets at most this many times the cap
_MARKER = re.compile(r"<!-- heldout-survivor (\S+) (\w+) (\w+) -->")


def choose_line_comments(report: Report, change: Change, earlier: Sequence[str], most: int) -> list[LineComment]:
    """Choose up to `most` comments for a commit, and none on a mutant or a line that an `earlier` one is about."""
    posted = [match.groups() for body in earlier if (match := _MARKER.match(body))]
    seen = {key for mutant, line, _ in posted for key in (mutant, line)}
    head = change.commits.head
    allowed = min(most - sum(commit == head for _, _, commit in posted), most * _PUSHES_WORTH - len(posted))
    # GitHub refuses a whole review if one of its comments is not on a line of the diff.
    in_diff = {file.new_path: file.lines for file in change.files}
    comments = []
    for mutant in telling_survivors(report.mutants):
        path = os.path.join(report.folder, mutant.path)
        if mutant.start.line in in_diff.get(path, ()) and seen.isdisjoint((mutant.id, _line_key(mutant))):
            marker = f"<!-- heldout-survivor {mutant.id} {_line_key(mutant)} {head} -->\n"
            comments.append(LineComment(path, mutant.start.line, marker + render_line_comment(mutant)))
    return comments[: max(allowed, 0)]


def _line_key(mutant: Mutant) -> str:
    """A digest of the mutant's line, which stays the same wherever the line moves to within its function."""
    return short_digest("\0".join((mutant.path, mutant.function, *mutant.before.split())), 16)
