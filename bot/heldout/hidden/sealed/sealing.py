"""Bytes sealed to the key: encrypted with age, authenticated, and padded.

Inside the age file: one line of JSON (format, length, a signature for each key), the content, then zeros.
"""

import json

import pyrage

from heldout.errors import MeasureError
from heldout.hidden.sealed.keys import Keys

SEAL_FORMAT = 1
_HEADER_BYTES = 512  # fixed, so that the number of digits in the length does not show in the size


class SealBroken(MeasureError):
    """Damaged, forged, sealed for another purpose or to another key, or of an unknown format."""


def seal(keys: Keys, content: bytes, purpose: str, *, block: int = 4096) -> bytes:
    """Seal so that any one of `keys` opens it. The size shows only how many times `block` the content needs."""
    signatures = [key.sign(purpose, content) for key in keys.held]
    header = json.dumps({"format": SEAL_FORMAT, "length": len(content), "signatures": signatures})
    padded = content.ljust(max(1, -(-len(content) // block)) * block, b"\0")
    recipients = [key.identity.to_public() for key in keys.held]
    return bytes(pyrage.encrypt(header.encode().ljust(_HEADER_BYTES) + b"\n" + padded, recipients))


def unseal(keys: Keys, sealed: bytes, purpose: str, name: str = "The sealed data") -> bytes:
    """Decrypt and authenticate. `name` starts the error's sentence."""
    try:
        plain = bytes(pyrage.decrypt(sealed, [key.identity for key in keys.held]))
    except (pyrage.DecryptError, OSError):
        raise SealBroken(f"{name} is damaged, or was sealed to another key.") from None
    first, _, rest = plain.partition(b"\n")
    try:
        header = json.loads(first)
        if (version := int(header["format"])) != SEAL_FORMAT:
            raise SealBroken(f"{name} is sealed in format {version}, which needs another release of heldout.")
        content = rest[: header["length"]]
        if any(key.signed(purpose, content, str(mark)) for key in keys.held for mark in header["signatures"]):
            return content
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        pass
    raise SealBroken(f"{name} is not a {purpose} that a holder of the key sealed.")
