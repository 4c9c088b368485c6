"""Each project's latest report, kept for `heldout show`."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from heldout.model.report import Report
from heldout.project.user_cache import cache_folder
from heldout.report.json_report import render_json


def last_report_file(top: Path, root: Path) -> Path:
    """Where the report of the project at `root` is kept. The repository at `top` may hold several."""
    return cache_folder(top) / f"report-{hashlib.blake2b(os.fsencode(root), digest_size=4).hexdigest()}.json"


def keep_report(report: Report, file: Path) -> None:
    partial = file.with_suffix(f".{os.getpid()}")
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        partial.write_text(render_json(report, for_show=True))
        partial.replace(file)
    except OSError:
        # A full or read-only cache must not fail the run, nor leave an older report to pass for this one.
        for stale in (partial, file):
            with suppress(OSError):
                stale.unlink()
