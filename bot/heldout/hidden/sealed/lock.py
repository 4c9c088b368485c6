"""`.heldout/hidden.lock`: which blob is the current set, signed with the maintainers' key. All of it is public."""

import json
import re
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from typing import Any

from heldout.config import Config
from heldout.config.hidden import StoreConfig
from heldout.errors import MeasureError
from heldout.hidden.sealed.contents import digest
from heldout.hidden.sealed.keys import Key, KeyProblem, Keys
from heldout.sandbox.secrets import KEY_VARIABLE

LOCK_FORMAT = 1
FOLDER = ".heldout"
LOCK_FILE = f"{FOLDER}/hidden.lock"
REMOVAL_FILE = f"{FOLDER}/removed.json"
BLOBS = f"{FOLDER}/blobs"
# A project's own rules must not leave out the lock (`*.lock`) or convert a blob's line endings (`* text`).
GIT_SETTINGS = {
    f"{FOLDER}/.gitignore": b"!/.git*\n!/hidden.lock\n!/removed.json\n!/blobs/\n!/blobs/*.age\n.*.heldout-tmp\n",
    f"{FOLDER}/.gitattributes": b"/blobs/* binary\n",
}
LARGEST_LOCK = 1 << 16
_DIGEST, _ID = "[0-9a-f]{64}", "[0-9a-f]{16}"
_SHAPES = {"set_id": _ID, "key": _ID, **dict.fromkeys(("blob", "parent", "replaces", "policy", "signature"), _DIGEST)}
_OPTIONAL = ("parent", "replaces")


class LockInvalid(MeasureError):
    """The lock cannot be used. The message quotes nothing of it, as a pull request may have written it."""


@dataclass(frozen=True)
class Lock:
    set_id: str  # random, and the same from `hidden init` on
    blob: str
    parent: str | None
    replaces: str | None  # the last blob of the set that this one was started in place of
    store: StoreConfig  # where `blob` is
    policy: str  # digest of the policy that the key's holder last sealed with
    key: str = ""
    signature: str = ""

    def signed_with(self, key: Key) -> "Lock":
        lock = replace(self, key=key.id)
        return replace(lock, signature=key.sign("lock", lock._message()))

    def authenticate(self, keys: Keys) -> Key:
        """The key that signed this lock."""
        key = keys.find(self.key)
        if key is None:
            given = " and ".join(held.id for held in keys.held)
            raise KeyProblem(
                f"This is the wrong key: the hidden set is sealed to key {self.key}, and the key given is {given}. "
                f"Put the right one in {KEY_VARIABLE}; during a rekey, put both."
            )
        if not key.signed("lock", self._message(), self.signature):
            raise LockInvalid(f"{LOCK_FILE} was changed after it was signed. Restore it from git.")
        return key

    def render(self) -> bytes:
        return json.dumps(self._record(), indent=2).encode() + b"\n"

    def removal_note(self, key: Key) -> bytes:
        """A signed note that a holder of the key removed this very version of the set."""
        note = {"format": LOCK_FORMAT, "blob": self.blob, "signature": key.sign("removal", self.blob.encode())}
        return json.dumps(note, indent=2).encode() + b"\n"

    def _record(self) -> dict[str, Any]:
        return {"format": LOCK_FORMAT, **asdict(self), "store": {"kind": self.store.kind, **_settings(self.store)}}

    def _message(self) -> bytes:
        return json.dumps({**self._record(), "signature": None}, sort_keys=True).encode()


def _settings(section: Any) -> dict[str, Any]:
    """The settings that differ from the default, so that a release that adds one changes no digest."""
    default = type(section)()
    values = {setting.name: getattr(section, setting.name) for setting in fields(section)}
    return {
        name: _settings(value) if is_dataclass(value) else value
        for name, value in values.items()
        if value != getattr(default, name)
    }


def policy_digest(config: Config) -> str:
    """A digest of the settings among the rules, whatever their comments and layout."""
    rules = config.rules
    sections = [_settings(rules.hidden), _settings(rules.gate)]
    # Only where they are set, which leaves the digest of every other policy as older locks hold it.
    if any(further := [_settings(rules.mutation), _settings(rules.verifier)]):
        sections += further
    if access := _settings(rules.environment):
        sections.append({"environment": access})
    return digest(json.dumps(sections, sort_keys=True, default=vars).encode())


def signs_policy(lock: Lock, was: Config, now: Config) -> bool:
    """Whether a lock vouches for a change of the rules. An older one signed `hidden` and `gate` alone."""
    rest_is_unchanged = replace(was.rules, hidden=now.hidden, gate=now.gate) == now.rules
    signs_those = lock.policy == policy_digest(Config(hidden=now.hidden, gate=now.gate))
    return lock.policy == policy_digest(now) or (signs_those and rest_is_unchanged)


def parse_lock(content: bytes) -> Lock:
    if re.search(rb"^<{7} ", content, re.MULTILINE):
        raise LockInvalid(
            f"{LOCK_FILE} has a merge conflict. Take the base branch's version of it, "
            "then run `heldout hidden seal DIR --merge`."
        )
    try:
        record = dict(json.loads(content))
        if (version := record.pop("format")) != LOCK_FORMAT and type(version) is int and 0 <= version < 1000:
            raise LockInvalid(f"{LOCK_FILE} has format {version}, which needs another release of heldout.")
        shaped = all(
            (name in _OPTIONAL and record[name] is None) or re.fullmatch(shape, record[name])
            for name, shape in _SHAPES.items()
        )
        if shaped and version == LOCK_FORMAT and "kind" in record["store"] and len(content) <= LARGEST_LOCK:
            return Lock(**{**record, "store": StoreConfig(**record["store"])})
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    raise LockInvalid(f"{LOCK_FILE} is damaged. Restore it from git.")
