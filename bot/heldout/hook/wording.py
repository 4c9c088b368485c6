"""A report's things to act on, as text that an agent can act on alone: the place, the fact, and a command."""

import hashlib
import re
import shlex
import textwrap

from heldout.model.mutants import MutantStatus
from heldout.model.report import TO_COME, Report, Signal
from heldout.model.text import plural, shorten
from heldout.report.caveats import caveats
from heldout.report.markdown import first_lines
from heldout.report.things import Thing, Topic, things

_MOST_LINES, _LONGEST_LINE, _MOST_NOTES = 8, 300, 3
_STAGES = {Signal.BASE_TESTS: "the base's tests", Signal.MUTANTS: "mutants", Signal.COMPARE: "the comparison"}


def texts_for(report: Report, base: str, *, is_whole: bool) -> dict[str, str]:
    """By a key that outlasts moved lines. Unless the suite `is_whole`, nothing can be said of what no test notices."""
    texts = {}
    for thing in things(report):
        if is_whole or not (thing.topic.is_about_coverage or thing.topic is Topic.REMOVAL or _is_weakening(thing)):
            text = _text(thing, base[:12])
            texts[
                hashlib.sha256(re.sub(r"(:|lines? | to )\d+", "", text).encode(errors="replace")).hexdigest()[:16]
            ] = text
    return texts


def _is_weakening(thing: Thing) -> bool:
    return thing.topic is Topic.TEST and not thing.notice.test


def _text(thing: Thing, base: str) -> str:
    notice, shown = thing.notice, thing.difference
    code = notice.code or ""
    if shown:
        code = shown.in_one_line or f"{shown.call or ''}\nwas {shown.before}, now {shown.after}".strip()
    lines = [shorten(line, _LONGEST_LINE) for line in first_lines(code.splitlines(), _MOST_LINES)]
    place = f"{notice.path}:{notice.line}: " if notice.path else ""
    rest = textwrap.indent("\n".join([*lines, f"See it: {_command(thing, base)}"]), "   ")
    return f"{place}{thing.title} {notice.sentence}\n{rest}"


def _command(thing: Thing, base: str) -> str:
    if test := thing.notice.test:
        # Once the change has altered it, running the test no longer shows the failure.
        return f"git diff {base}" if thing.notice.code else f"pytest {shlex.quote(test)}"
    if thing.mutant:
        return f"heldout show {thing.mutant.id}"
    command = "compare" if thing.difference else "check" if thing.topic is Topic.MIGRATION else "mutate"
    return f"heldout {command} --base {base}"


def notes_on(report: Report, files_left_out: int) -> list[str]:
    """What it had no time for, or could not do."""
    late = [words for signal, words in _STAGES.items() if report.not_run.get(signal) == TO_COME]
    late += (
        [plural(count, "mutant")]
        if (count := sum(each.status is MutantStatus.NOT_RUN for each in report.mutants))
        else []
    )
    late += [f"{plural(files_left_out, 'test file')}, and so for what the tests miss"] if files_left_out else []
    return [*([f"There was no time for {'; '.join(late)}."] if late else []), *caveats(report)[:_MOST_NOTES]]
