"""The report as one page that loads nothing and runs no script. Its wording and style are in templates/html/."""

import os.path
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape

from heldout import __version__
from heldout.model.mutants import Mutant, MutantStatus, mutation_score, telling_survivors
from heldout.model.report import Report
from heldout.model.score import Score
from heldout.model.text import plural, printable
from heldout.report.advice import missing_test
from heldout.report.attention import attention, outcome_words, unjudged_mutants
from heldout.report.caveats import caveats
from heldout.report.differences import shown_comparison
from heldout.report.formats.listing import ListedStretch, listing
from heldout.report.opinion import opinion_sections
from heldout.report.sources import MutatedFile
from heldout.report.templates import template_environment
from heldout.report.terminal import describe_area, score_rows

_OPEN_AT_FIRST = 5  # lines whose survivors show without a click


@dataclass(frozen=True)
class _Section:
    anchor: str
    file: MutatedFile
    score: Score
    counts: Counter[MutantStatus]
    stretches: list[ListedStretch]

    @property
    def missed(self) -> int:
        return self.score.total - self.score.passed


def render_html(report: Report, files: Sequence[MutatedFile]) -> str:
    sections = [
        _Section(
            f"file-{n}", file, mutation_score(file.mutants), Counter(m.status for m in file.mutants), listing(file)
        )
        for n, file in enumerate(files, 1)
    ]
    environment = template_environment(
        autoescape=True, finalize=lambda value: value if isinstance(value, Markup) else _visible(str(value))
    )
    environment.filters.update(plural=plural, prose=_prose, edit=_edit, advice=missing_test, area=describe_area)
    return environment.get_template("html/report.html.j2").render(
        report=report,
        version=__version__,
        outcome=outcome_words(report),
        attention=attention(report),
        unjudged=unjudged_mutants(report),
        caveats=caveats(report),
        compared=shown_comparison(report),
        scores=list(score_rows(report)),
        opinion_sections=opinion_sections(report),
        sections=sorted(sections, key=lambda section: -section.missed),
        anchors={section.file.path: section.anchor for section in sections},
        opened={mutant.id for mutant in telling_survivors(report.mutants)[:_OPEN_AT_FIRST]},
    )


def _visible(text: str) -> str:
    """Spell out control characters, one at a time: on a page, a slice's `::` is no workflow command."""
    return re.sub(r"[^\t\n -~]", lambda match: printable(match[0]), text)


def _prose(text: str) -> Markup:
    """Escape text, and make code of what stands between backticks."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(_visible(text)))))


def _edit(mutant: Mutant) -> tuple[str, str, str, str]:
    """The mutant's lines as (what leads, what goes, what comes, what follows), cut at whole words."""
    old, new = (re.findall(r"\w+|[<>=!]+|\W", side.lstrip()) for side in (mutant.before, mutant.after))
    lead = len(os.path.commonprefix([old, new]))  # noqa: RUF071
    follow = len(os.path.commonprefix([old[lead:][::-1], new[lead:][::-1]]))  # noqa: RUF071
    end = len(old) - follow
    return "".join(old[:lead]), "".join(old[lead:end]), "".join(new[lead : len(new) - follow]), "".join(old[end:])
