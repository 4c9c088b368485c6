"""The report as JSON and back, and each project's latest, which is kept for `heldout show`."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from heldout.errors import UsageError
from heldout.limited import read_limited
from heldout.model.report import REPORT_FORMAT, Report, fields_of
from heldout.project.user_cache import cache_folder

_LARGEST = 500_000_000


def render_json(report: Report, *, for_show: bool = False) -> str:
    """The report as JSON. Which test killed a mutant varies from run to run, so only one kept `for_show` has it."""

    def fields(value: Any) -> dict[str, Any]:
        return {name: item for name, item in fields_of(value).items() if for_show or name != "killer"}

    # Only without an indent does json use its C encoder.
    return json.dumps(report, default=fields, indent=None if for_show else 1) + "\n"


def read_report(path: Path) -> Report:
    import pydantic

    try:
        data = json.loads(read_limited(path, _LARGEST))
        if isinstance(data, dict) and data.get("format") not in (REPORT_FORMAT, None):
            raise UsageError(f"{path} has report format {data['format']}, which needs another release of heldout.")
        return pydantic.TypeAdapter(Report).validate_python(data)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        raise UsageError(f"{path} is not a whole heldout report. Write one with --json.") from None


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
