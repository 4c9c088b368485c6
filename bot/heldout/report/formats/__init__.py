"""The formats that show a report beside its source. All are made from the report alone, so all may be published."""

from collections.abc import Mapping
from pathlib import Path

from heldout.model.report import Report
from heldout.report.formats.html import render_html
from heldout.report.formats.sarif import render_sarif
from heldout.report.formats.stryker import render_stryker
from heldout.report.sources import Reader, mutated_files

_RENDERERS = {"html": render_html, "sarif": render_sarif, "stryker": render_stryker}
_SUFFIXES = {"html": ".html", "sarif": ".sarif", "stryker": ".stryker.json"}


def write_formats(report: Report, read: Reader, destinations: Mapping[str, Path]) -> None:
    files = mutated_files(report, read)
    for kind, destination in destinations.items():
        destination.write_text(_RENDERERS[kind](report, files), encoding="utf-8")


def write_all(report: Report, read: Reader, stem: Path) -> None:
    """Write STEM.html, STEM.sarif and STEM.stryker.json."""
    write_formats(report, read, {kind: stem.with_name(stem.name + suffix) for kind, suffix in _SUFFIXES.items()})
