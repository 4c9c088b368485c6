"""What counts as a secret, which no code of a project may see."""

import base64
import contextlib
import functools
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote

from heldout.model.secret_names import SECRET_NAME

KEY_VARIABLE, KEY_FILE_VARIABLE = "HELDOUT_KEY", "HELDOUT_KEY_FILE"
LARGEST_KEY_FILE = 1 << 20
AGE_KEY = re.compile(r"AGE-SECRET-KEY-[0-9A-Z-]+")
_CREDENTIAL_NAME = re.compile(r".*_(KEY|KEY_FILE|TOKEN)")
SHORTEST_TELLING = 8  # a shorter value turns up in other text by chance
MASK = "[secret]"


def is_secret(name: str, value: str) -> bool:
    """Whether an environment variable is withheld, for its name or for holding an age key."""
    return bool(SECRET_NAME.fullmatch(name) or AGE_KEY.search(value))


def without_secrets(env: Mapping[str, str]) -> dict[str, str]:
    """The environment for an unsandboxed process. Only names count: a project may have age keys of its own."""
    return {name: value for name, value in env.items() if not SECRET_NAME.fullmatch(name)}


def credentials(env: Mapping[str, str]) -> list[str]:
    """The keys and tokens that heldout or its job was given."""
    names = filter(_CREDENTIAL_NAME.fullmatch, filter(SECRET_NAME.fullmatch, env))
    return [env[name] for name in names if env[name]]


def masked(text: str, env: Mapping[str, str]) -> str:
    """The text with each credential, and any age key, replaced."""
    for secret in map(str.strip, credentials(env)):
        for form in spellings(secret) if len(secret) >= SHORTEST_TELLING else ():
            text = text.replace(form, MASK)
    return AGE_KEY.sub(MASK, text)


def holds_secret(text: str, env: Mapping[str, str]) -> bool:
    return any(masked(form, env) != form for form in (text, unquote(text)))


@functools.cache
def spellings(secret: str) -> tuple[str, ...]:
    """A secret as it stands in text, a string literal, a URL, or anywhere in base64, as in a header. Longest first."""
    raw = os.fsencode(secret)
    forms = {secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], quote(raw), quote(raw, safe=""), quote_plus(raw)}
    for before in range(3):
        # The characters at either end depend on what is beside it.
        encoded = base64.b64encode(bytes(before) + raw).decode()[-(-before * 4 // 3) : (before + len(raw)) * 4 // 3]
        if len(encoded) >= SHORTEST_TELLING:
            forms |= {encoded, encoded.replace("+", "-").replace("/", "_")}
    return tuple(sorted(forms, key=len, reverse=True))


def age_keys(content: bytes) -> list[str]:
    """The keys in a file or a variable. They are ASCII, so that UTF-16 only adds zero bytes."""
    return list(dict.fromkeys(AGE_KEY.findall(content.replace(b"\0", b"").decode("latin-1"))))


def key_file(env: Mapping[str, str]) -> Path | None:
    return Path(env[KEY_FILE_VARIABLE]).expanduser() if env.get(KEY_FILE_VARIABLE) else None


def key_marks() -> frozenset[bytes]:
    """The keys that this process was given, in each form that a file would hold them."""
    content = os.fsencode(os.environ.get(KEY_VARIABLE, ""))
    if (file := key_file(os.environ)) and file.is_file():
        with contextlib.suppress(OSError), file.open("rb") as stream:
            content += b"\n" + stream.read(LARGEST_KEY_FILE)
    return frozenset(form for key in age_keys(content) for form in (key.encode(), key.encode("utf-16-le")[:-1]))
