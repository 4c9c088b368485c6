"""What `heldout init` says that it did, and what is left to do."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from heldout.adoption.files import PLACEHOLDER, Choices, Done, render
from heldout.adoption.gh import Gh
from heldout.config import CONFIG_FILE, load_config
from heldout.hidden.sealed.lock import LOCK_FILE


def next_steps(root: Path, choices: Choices, files: dict[str, Done], key_file: Path | str | None) -> str:
    if key_file:
        word = shlex.quote(str(Path(key_file).expanduser()))
    else:
        word = f"~/.config/heldout/{shlex.quote(root.name)}.key"
    return render(
        "next_steps.txt.j2",
        choices=choices,
        files=files,
        notes=list(_notes(root, choices, files)),
        gh=Gh(choices.hosting),
        key_file=word,
        has_set=(root / LOCK_FILE).exists(),
    )


def _notes(root: Path, choices: Choices, files: dict[str, Done]) -> Iterator[str]:
    """The edits that the user has to make by hand."""
    changed = " ".join(path for path, done in files.items() if done is not Done.KEPT)
    if "workflows/" in changed and not choices.action:
        yield f"In the workflows, replace {PLACEHOLDER} with heldout's repository and a full commit id."
    if "CODEOWNERS" in changed and not choices.owners:
        yield "In CODEOWNERS, put your login in the new lines and uncomment them."
    elif "CODEOWNERS" in changed and not choices.named_owners:
        yield f"If {choices.owners[0]} is an organisation, name a team or a person in CODEOWNERS instead."
    if choices.solo and load_config(root).hidden.approvals:
        yield f"For --solo, set `hidden.approvals: 0` in {CONFIG_FILE} yourself."
