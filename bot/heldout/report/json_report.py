"""The report as JSON, and back."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from heldout.errors import UsageError
from heldout.model.report import REPORT_FORMAT, Report


def _fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def render_json(report: Report, indent: int | None = 1) -> str:
    return json.dumps(report, default=_fields, indent=indent) + "\n"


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
