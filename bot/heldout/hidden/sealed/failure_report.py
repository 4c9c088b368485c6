"""The failure report that CI seals to the key. It has the same size whatever it holds, and whether anything failed."""

import io
import json
import zipfile
import zlib
from dataclasses import asdict, replace
from pathlib import Path

import pydantic

from heldout.errors import UsageError
from heldout.hidden.results import Details
from heldout.hidden.sealed.keys import Keys
from heldout.hidden.sealed.sealing import SealBroken, seal, unseal
from heldout.limited import TooLarge, read_limited

FAILURES_FORMAT = 4  # the fields that earlier formats lack all have defaults
SIZE = 256 * 1024
LARGEST_FILE = 100_000_000  # of sealed reports, alone or in a zip
_PURPOSE = "failure report"


def seal_failures(details: Details, keys: Keys) -> bytes:
    while len(content := _packed(details)) > SIZE:
        kept = len(details.failures) // 2
        left_out = details.left_out + len(details.failures) - kept
        problems = details.problems if details.failures else ()
        details = replace(details, failures=details.failures[:kept], left_out=left_out, problems=problems)
    return seal(keys, content, _PURPOSE, block=SIZE)


def _packed(details: Details) -> bytes:
    return zlib.compress(json.dumps({"format": FAILURES_FORMAT, **asdict(details)}).encode())


def unseal_failures(sealed: bytes, keys: Keys, name: str) -> Details:
    record = json.loads(zlib.decompress(unseal(keys, sealed, _PURPOSE, name)))
    if record["format"] not in (1, 3, FAILURES_FORMAT):
        raise SealBroken(f"{name} has format {record['format']}, which needs another release of heldout.")
    return pydantic.TypeAdapter(Details).validate_python(record)


def read_failures(file: Path, keys: Keys) -> list[Details]:
    """Open a sealed report, or the zip that GitHub makes of an artifact, with one for each pull request checked."""
    whole = read_limited(file, LARGEST_FILE)
    try:
        with zipfile.ZipFile(io.BytesIO(whole)) as archive:
            names = [name for name in archive.namelist() if name.endswith(".age")]
            if len(names) * SIZE > LARGEST_FILE:
                raise TooLarge(f"Once unpacked, {file}", LARGEST_FILE)
            sealed = [archive.open(name).read(2 * SIZE) for name in names]
    except (zipfile.BadZipFile, zlib.error, RuntimeError):
        sealed = [whole[: 2 * SIZE]]
    if not sealed:
        raise UsageError(f"{file} holds no sealed report (*.age), so that run did not get as far as the hidden cases.")
    return [unseal_failures(content, keys, str(file)) for content in sealed]
