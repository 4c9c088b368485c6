"""The files by which a coding agent runs `heldout hook`, and finds heldout where it works."""

import json
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from heldout.adoption.files import AGENTS_FILE, Choices, Done, append, create, render
from heldout.adoption.workflows.reading import WORKFLOWS
from heldout.adoption.workflows.writing import yaml_lines
from heldout.errors import UsageError
from heldout.git.repo import Repo
from heldout.model.text import read_text

COPILOT_SETUP = f"{WORKFLOWS}/copilot-setup-steps.yml"
_SETTINGS = {"claude": ".claude/settings.json", "codex": ".codex/hooks.json", "copilot": ".github/hooks/heldout.json"}
_SECONDS = 30


@dataclass(frozen=True)
class AgentFiles:
    repo: Repo
    agents: Collection[str]

    def __post_init__(self) -> None:
        for agent in self.agents:  # a mistake in one should stop `init` before anything is written
            self._with_the_hook(agent)

    def write(self, choices: Choices) -> dict[str, Done]:
        done = {_SETTINGS[agent]: self._write_settings(agent) for agent in self.agents}
        if "claude" in self.agents:
            file = self.repo.root / "CLAUDE.md"
            reads_it = file.is_symlink() or f"@{AGENTS_FILE}" in read_text(file)
            done[self.repo.in_project(file.name)] = Done.KEPT if reads_it else append(file, [f"@{AGENTS_FILE}"])
        if "copilot" in self.agents:
            step = {
                "run": choices.setup.install,
                **({"working-directory": self.repo.folder} if self.repo.folder else {}),
            }
            text = render("copilot-setup-steps.yml.j2", choices=choices, step=list(yaml_lines(step)))
            done[COPILOT_SETUP] = create(self.repo.top / COPILOT_SETUP, text)
        return done

    def _write_settings(self, agent: str) -> Done:
        file = self.repo.top / _SETTINGS[agent]
        if (settings := self._with_the_hook(agent)) is None:
            return Done.KEPT
        present = read_text(file)
        indent = re.search(r"(?m)^[ \t]+", present)
        text = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.replace("\n", "\r\n" if "\r\n" in present else "\n").encode())
        return Done.ADDED if present else Done.WROTE

    def _with_the_hook(self, agent: str) -> dict[str, Any] | None:
        """None if its settings have it already."""
        folder, path = self.repo.folder, _SETTINGS[agent]
        command = (
            f'cd "$(git rev-parse --show-toplevel)"/{shlex.quote(folder)} && heldout hook' if folder else "heldout hook"
        )
        entry = {"hooks": [{"type": "command", "command": command, "timeout": _SECONDS}]}
        copilots = {"type": "command", "bash": command, "timeoutSec": _SECONDS}
        try:
            settings: dict[str, Any] = json.loads(read_text(self.repo.top / path).strip() or "{}")
            if agent == "copilot":
                settings.setdefault("version", 1)
            entries = settings.setdefault("hooks", {}).setdefault("agentStop" if agent == "copilot" else "Stop", [])
            is_there = json.dumps(command)[1:-1] in json.dumps(entries)
            entries.append(copilots if agent == "copilot" else entry)
        except (ValueError, AttributeError) as error:
            raise UsageError(f"{path} is not JSON in the shape that the agent reads: {error}. Mend it first.") from None
        return None if is_there else settings
