"""What `heldout init` says that it did, and what is left to do."""

import shlex
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from heldout.adoption.agents import COPILOT_SETUP
from heldout.adoption.django_runner import runner_advice
from heldout.adoption.files import AGENTS_FILE, Choices, Done, render
from heldout.adoption.gh import NO_RULESETS, Gh
from heldout.adoption.hosting import one_project_only
from heldout.adoption.workflows.writing import PLACEHOLDER
from heldout.config import CONFIG_FILE, load_config
from heldout.config.environment import EnvironmentConfig
from heldout.errors import HeldoutError
from heldout.git.repo import Repo
from heldout.hidden.edit.editor import SetEditor
from heldout.hidden.sealed.keys import read_key_file
from heldout.hidden.sealed.lock import LOCK_FILE
from heldout.model.text import read_text


def next_steps(
    repo: Repo,
    choices: Choices,
    files: dict[str, Done],
    key_file: Path | str | None,
    rulesets: bool | None,
    unreadable: Sequence[str],
) -> str:
    """The text that `init` ends with. `rulesets` is None where it is not known whether the plan has them."""
    has_set = (repo.root / LOCK_FILE).exists()
    return render(
        "next_steps.txt.j2",
        choices=choices,
        files=files,
        notes=[*_notes(repo.top, repo.root, choices, files), *(f"Not read: {error}" for error in unreadable)],
        environment_notes=list(_environment_notes(repo, choices, files)),
        other_project=choices.other_project and one_project_only(choices.other_project),
        gh=Gh(choices.hosting),
        key_file=_key_word(repo, key_file, has_set),
        has_set=has_set,
        rulesets=rulesets,
        no_rulesets=NO_RULESETS,
    )


def _key_word(repo: Repo, key_file: Path | str | None, has_set: bool) -> str | None:
    """The key's file as a word for the shell. None if it does not open the set: it would replace the right key."""
    path = Path(key_file or f"~/.config/heldout/{repo.root.name}.key").expanduser()
    if has_set:
        try:
            SetEditor(repo, {}).lock().authenticate(read_key_file(path))
        except HeldoutError:
            return None
    return shlex.quote(str(path)) if key_file else f"~/.config/heldout/{shlex.quote(path.name)}"


def _notes(top: Path, root: Path, choices: Choices, files: dict[str, Done]) -> Iterator[str]:
    """The edits that the user has to make by hand."""
    changed = " ".join(path for path, done in files.items() if done is not Done.KEPT)
    if "workflows/" in changed and not choices.action:
        yield f"In the workflows, replace {PLACEHOLDER} with heldout's repository and a full commit id."
    if AGENTS_FILE in changed and not choices.action:
        yield f"In {AGENTS_FILE}, replace {PLACEHOLDER} with heldout's repository and a commit id."
    if files.get(COPILOT_SETUP) is Done.KEPT and "heldout" not in read_text(top / COPILOT_SETUP):
        step = f"    - run: {choices.install_line}"
        yield f"Add a step to {COPILOT_SETUP}, and give its checkout `fetch-depth: 0`:\n{step}"
    if ".codex/" in changed:
        yield "Codex runs a project's hook only once you have trusted it, under /hooks."
    if "CODEOWNERS" in changed and not choices.owners:
        yield "In CODEOWNERS, put your login in the new lines and uncomment them."
    elif "CODEOWNERS" in changed and not choices.named_owners:
        yield f"If {choices.owners[0]} is an organisation, name a team or a person in CODEOWNERS instead."
    if choices.solo and load_config(root).hidden.approvals:
        yield f"For --solo, set `hidden.approvals: 0` in {CONFIG_FILE} yourself."
    if choices.setup.python not in choices.setup.allowed:
        yield f"heldout needs Python {choices.setup.python} or later, which the project does not allow. Allow it."
    if choices.setup.django:
        yield choices.setup.django
    yield from filter(None, [runner_advice(root)])


def _environment_notes(repo: Repo, choices: Choices, files: dict[str, Done]) -> Iterator[str]:
    """What was taken from the project's own test job, and what was not."""
    proposal = choices.proposal
    if proposal.section and files[repo.in_project(CONFIG_FILE)] is Done.WROTE:
        yield f"It is in the `environment` section of {CONFIG_FILE}. Read that through."
    elif proposal.section and load_config(repo.root).environment == EnvironmentConfig():
        yield f"Add this to {CONFIG_FILE}:\n{textwrap.indent(choices.environment, '    ')}"
    if proposal.services and not any("workflows/" in path and done is Done.WROTE for path, done in files.items()):
        yield "heldout's workflows need its `services` too."
    if private := [f"`{service.name}`" for service in proposal.services if service.has_recipe]:
        yield (
            f"Better start {' and '.join(private)} with `environment.setup`: each worker then has a server of its own, "
            f"and hidden cases can use it. There are recipes in {choices.recipes}"
        )
    yield from proposal.notes
