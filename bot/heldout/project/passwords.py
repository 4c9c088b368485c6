"""Where a password can stand in a setting, a config file or a command, and the same text without it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from heldout.sandbox.secrets import SHORTEST_TELLING

_GONE = "withheld"
_SECRET_WORD = r"(?:password|passwd|token|secret|key|sig|signature|credential|auth)"
# Of an address, or of a proxy's, which needs no scheme. An unescaped password may hold a slash, and a port does not.
_LOGIN = re.compile(
    r"""(?:(?<=://)(?:[^\s/"]*|[^\s/":@\[]+:(?!\d+/)[^\s"]*?)|(?<![^\s=,"'])[^\s/:@="']+:[^\s/"]*)@(?=[\w\[$])"""
)
_ASSIGNED = re.compile(rf"""(?i)(?<![a-z]){_SECRET_WORD}[ \t]*=[ \t]*["']?([^\s"'&#$=`{{\[][^\s"'&]*)""")
_ADDRESS = re.compile(r"""(?<![+\w])https?://[^\s/"']*(/[^\s"',]*)""")
_FILE_NAME = re.compile(r"\.(?!html?$)\w{1,4}$")
_PART = re.compile(r"[^/?&=#]+")
_LONG_WORD = re.compile(r"[A-Za-z0-9]{16,}")
_NOT_A_PASSWORD = ("", "x-oauth-basic")  # the token is then the user's name


@dataclass(frozen=True, repr=False)
class _PasswordSpan:
    start: int
    end: int
    secrets: tuple[str, ...]
    replacement: str


def passwords_in(text: str) -> set[str]:
    return {form for place in _places(text) for secret in place.secrets for form in (secret, unquote(secret))}


def without_passwords(text: str, is_withheld: Callable[[str], bool]) -> str:
    """Take out each login or token that `is_withheld`. Addresses stay, so that no other index takes their place."""
    kept, reached = [], 0
    for place in sorted(_places(text), key=lambda place: place.start):
        if place.start >= reached and is_withheld(text[place.start : place.end]):
            kept += [text[reached : place.start], place.replacement]
            reached = place.end
    return "".join([*kept, text[reached:]])


def secret_parts(user: str, password: str) -> tuple[str, ...]:
    """What is secret of a login."""
    if password in _NOT_A_PASSWORD:
        return (user,)
    return (user, password) if _looks_random(user) else (password,)


def _places(text: str) -> Iterator[_PasswordSpan]:
    for found in _LOGIN.finditer(text):
        user, _, password = found[0].removesuffix("@").partition(":")
        if password or not text.endswith("ssh://", 0, found.start()):
            yield _PasswordSpan(*found.span(), secret_parts(user, password), "")
    for found in _ASSIGNED.finditer(text):
        if len(found[1]) >= SHORTEST_TELLING or found[0].lower().startswith("pass"):
            yield _PasswordSpan(*found.span(1), (found[1],), _GONE)
    for found in _ADDRESS.finditer(text):
        # Some indexes take their token in the path. In the path of a file, such a word is a digest.
        if not _FILE_NAME.search(re.split(r"[?#]", found[1])[0]):
            parts = _PART.finditer(text, *found.span(1))
            yield from (_PasswordSpan(*part.span(), (part[0],), _GONE) for part in parts if _looks_random(part[0]))


def _looks_random(text: str) -> bool:
    return any(not word.isalpha() or sum(map(str.isupper, word)) > 4 for word in _LONG_WORD.findall(text))
