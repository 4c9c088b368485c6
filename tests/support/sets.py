"""Giving a `Checkout` a sealed hidden set, in this process."""

import textwrap
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from heldout.config import load_config
from heldout.hidden.edit.editor import SetEditor
from heldout.hidden.sealed.contents import now
from heldout.hidden.sealed.keys import Key, Keys
from heldout.hidden.sealed.lock import policy_digest

KEY = Key.generate()
KEYS = Keys((KEY,))


def open_editor(checkout, folder=""):
    return SetEditor.at(checkout.path / folder, {"HELDOUT_KEY": KEY.secret, **checkout.env})


def as_bytes(files):
    return {
        path: content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()
        for path, content in files.items()
        if content is not None
    }


def seal(checkout, files=None, reason=None, folder=""):
    """Add `files` to the working tree's set, starting one if there is none. None deletes a file. Commits nothing.

    The key goes into `checkout.env`. As with `hidden seal`, a reason also signs the working tree's policy.
    """
    checkout.env.setdefault("HELDOUT_KEY", KEY.secret)
    editor = open_editor(checkout, folder)
    previous = editor.current() if editor.lock_file.exists() else editor.start(editor.keys.held[0])
    config = load_config(editor.repo.root)
    lock = replace(
        previous.lock, store=config.hidden.store, policy=policy_digest(config) if reason else previous.lock.policy
    )
    cases = previous.cases.with_layout(as_bytes({**previous.cases.layout, **(files or {})}), now())
    return editor.save(previous, cases, reason=reason, lock=lock)


def backdate(checkout, days):
    """Make the working tree's cases and seed that many days old."""
    editor, then = open_editor(checkout), now() - timedelta(days=days)
    version = editor.current()
    return editor.save(version, replace(version.cases, since=dict.fromkeys(version.cases.since, then), seeded=then))


def sample_files(folder):
    """The files under a folder of `tests/projects/`, by path."""
    top = Path(__file__).parents[1] / "projects" / folder
    files = (file for file in top.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return {file.relative_to(top).as_posix(): file.read_bytes() for file in files}


def edited(files, path, old, new):
    assert old.encode() in files[path]
    return {**files, path: files[path].replace(old.encode(), new.encode())}


def with_steps(**cases):
    """A file of cases, each given as its steps, one a line, without their braces."""
    steps = {
        name: "".join(f"  - {{{step.strip()} }}\n" for step in text.strip().splitlines())
        for name, text in cases.items()
    }
    return {"cases.yml": "cases:\n" + "".join(f"- name: {name}\n  steps:\n{text}" for name, text in steps.items())}
