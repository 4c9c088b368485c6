"""The maintainers' key: an age identity, which also authenticates what is sealed to it."""

import hmac
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pyrage

from heldout.errors import MeasureError, UsageError
from heldout.sandbox.secrets import AGE_KEY, KEY_FILE_VARIABLE, KEY_VARIABLE, LARGEST_KEY_FILE, age_keys, key_file


class KeyProblem(MeasureError):
    """There is no key, or not the one that is needed."""


@dataclass(frozen=True)
class Key:
    secret: str = field(repr=False)

    @classmethod
    def generate(cls) -> "Key":
        return cls(str(pyrage.x25519.Identity.generate()))

    @property
    def id(self) -> str:
        """A public name for the key. Unlike the age recipient, it lets nobody encrypt to the key."""
        return self.sign("key id", b"")[:16]

    @property
    def identity(self) -> "pyrage.x25519.Identity":
        return pyrage.x25519.Identity.from_str(self.secret)

    def sign(self, purpose: str, message: bytes) -> str:
        """HMAC-SHA-256 under a key derived for `purpose`, so that one kind of record cannot pass for another."""
        derived = hmac.digest(self.secret.encode(), f"heldout/1/{purpose}".encode(), "sha256")
        return hmac.digest(derived, message, "sha256").hex()

    def signed(self, purpose: str, message: bytes, signature: str) -> bool:
        return hmac.compare_digest(self.sign(purpose, message).encode(), signature.encode(errors="replace"))


@dataclass(frozen=True)
class Keys:
    """One key, or the new and the old during a rekey."""

    held: tuple[Key, ...]

    def find(self, key_id: str) -> Key | None:
        return next((key for key in self.held if key.id == key_id), None)

    def text(self) -> str:
        """The keys in the form that `age-keygen` writes and `age -i` reads."""
        return "".join(f"# heldout key {key.id}\n{key.secret}\n" for key in self.held)


def parse_keys(text: str | bytes, source: str) -> Keys:
    """Find and check the keys in `text`. No message quotes it: a mistyped key is nearly a key."""
    # Not anchored to lines: `HELDOUT_KEY=$(cat FILE)` often arrives with its line breaks turned into spaces.
    keys = tuple(Key(secret) for secret in age_keys(os.fsencode(text)))
    if not keys:
        advice = f" To give a file's path, use {KEY_FILE_VARIABLE}." if source == KEY_VARIABLE else ""
        raise UsageError(f"{source} holds no key. A key is one line that starts with AGE-SECRET-KEY-1.{advice}")
    for key in keys:
        if key.secret.startswith("AGE-SECRET-KEY-PQ-"):
            raise UsageError(f"{source} holds a post-quantum age key, which heldout cannot use.")
        try:
            key.identity  # noqa: B018
        except pyrage.IdentityError:
            raise UsageError(f"The key in {source} is cut short or mistyped. Copy it again.") from None
    return Keys(keys)


def read_key_file(path: Path) -> Keys:
    if AGE_KEY.search(str(path)):
        raise UsageError(f"A key was given in place of a file's path. Put the key itself in {KEY_VARIABLE}.")
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_KEY_FILE)
    except OSError as error:
        raise UsageError(f"Cannot read the key file {path}: {error.strerror}.") from None
    return parse_keys(content, str(path))


def load_keys(env: Mapping[str, str]) -> Keys | None:
    """The keys of both variables. A blank one counts as unset, which is how GitHub passes a missing secret."""
    held: list[Key] = []
    if env.get(KEY_VARIABLE, "").strip():
        held += parse_keys(env[KEY_VARIABLE], KEY_VARIABLE).held
    if path := key_file(env):
        held += read_key_file(path).held
    return Keys(tuple(dict.fromkeys(held))) if held else None


def require_keys(env: Mapping[str, str]) -> Keys:
    if keys := load_keys(env):
        return keys
    raise KeyProblem(
        f"There is no key. Set {KEY_FILE_VARIABLE} to the file that `heldout hidden init` wrote, "
        f"or {KEY_VARIABLE} to its content."
    )
