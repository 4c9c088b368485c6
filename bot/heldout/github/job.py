"""The GitHub Actions job that heldout runs in: what it is told, and its log, summary and outputs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heldout.errors import UsageError
from heldout.model.text import printable

_SUMMARY_BYTES = 1_000_000  # past 1 MiB, GitHub drops the whole summary


@dataclass(frozen=True)
class Job:
    env: Mapping[str, str] = field(repr=False)

    def _required(self, name: str) -> str:
        if not self.env.get(name):
            raise UsageError(
                f"{name} is not set. `heldout action` runs in GitHub Actions; elsewhere use `heldout check`."
            )
        return self.env[name]

    @property
    def event_name(self) -> str:
        return self._required("GITHUB_EVENT_NAME")

    @property
    def repository(self) -> str:
        return self._required("GITHUB_REPOSITORY")

    @property
    def token(self) -> str:
        return self._required("GITHUB_TOKEN").strip()

    @property
    def api_url(self) -> str:
        return self._required("GITHUB_API_URL").rstrip("/")

    @property
    def repository_url(self) -> str:
        return f"{self._required('GITHUB_SERVER_URL').rstrip('/')}/{self.repository}"

    @property
    def run_url(self) -> str | None:
        run = self.env.get("GITHUB_RUN_ID")
        return f"{self.repository_url}/actions/runs/{run}" if run else None

    @property
    def is_rerun(self) -> bool:
        return self.env.get("GITHUB_RUN_ATTEMPT", "1") != "1"

    def event(self) -> dict[str, Any]:
        path = self._required("GITHUB_EVENT_PATH")
        try:
            return dict(json.loads(Path(path).read_bytes()))
        except (ValueError, TypeError):
            raise UsageError(f"The event file {path} is not a JSON object.") from None

    def log(self, message: str) -> None:
        print(printable(message), flush=True)

    def warn(self, message: str) -> None:
        """Show a warning on the run's page, escaped onto one line, so that it cannot start a command of its own."""
        print("::warning::" + printable(message).replace("%", "%25").replace("\n", "%0A"), flush=True)

    def summarise(self, markdown: str) -> None:
        if path := self.env.get("GITHUB_STEP_SUMMARY"):
            content = markdown.encode() + b"\n"
            with open(path, "ab") as summary:
                if summary.tell() + len(content) <= _SUMMARY_BYTES:
                    summary.write(content)

    def set_outputs(self, values: Mapping[str, str]) -> None:
        """Set the step's outputs. No value may come from a pull request."""
        if path := self.env.get("GITHUB_OUTPUT"):
            with open(path, "a", encoding="utf-8") as outputs:
                outputs.writelines(f"{name}={value}\n" for name, value in values.items())
