"""The report as JSON, and back."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from heldout.errors import UsageError
from heldout.model.report import REPORT_FORMAT, Report


def render_json(report: Report, *, for_show: bool = False) -> str:
    """The report as JSON. Which test killed a mutant varies from run to run, so only one kept `for_show` has it."""

    def fields(value: Any) -> dict[str, Any]:
        names = (field.name for field in dataclasses.fields(value))
        return {name: getattr(value, name) for name in names if for_show or name != "killer"}

    # Only without an indent does json use its C encoder.
    return json.dumps(report, default=fields, indent=None if for_show else 1) + "\n"


def read_report(path: Path) -> Report:
    import pydantic

    try:
        data = json.loads(path.read_bytes())
        if isinstance(data, dict) and data.get("format") not in (REPORT_FORMAT, None):
            raise UsageError(f"{path} has report format {data['format']}, which needs another release of heldout.")
        return pydantic.TypeAdapter(Report).validate_python(data)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError:
        raise UsageError(f"{path} is not a whole heldout report. Write one with --json.") from None
