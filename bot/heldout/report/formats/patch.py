"""A mutant as a patch, in its file's own encoding and line endings."""

import difflib
import io
import os
import re

from heldout.model.mutants import Mutant
from heldout.mutation.generate.source import mutated_file
from heldout.report.sources import matching_lines

_NEEDS_QUOTES = re.compile(rb'[\x00-\x1f\x7f"\\]')


def _name(side: str, path: str) -> bytes:
    """A file's name in a patch's header, as git writes it."""
    name = os.fsencode(f"{side}/{path}")
    if _NEEDS_QUOTES.search(name):
        return b'"%s"' % _NEEDS_QUOTES.sub(lambda match: b"\\%03o" % match[0][0], name)
    return name + b"\t" if b" " in name else name


def mutant_patch(mutant: Mutant, content: bytes | None) -> bytes | None:
    """A patch for `git apply` or `patch -p1` in the project's root. None if `content` is not what was mutated."""
    if content is None or not matching_lines(content, [mutant]):
        return None
    try:
        old, new = (io.BytesIO(side).readlines() for side in (content, mutated_file(content, mutant)))
    except ValueError:
        return None
    lines = difflib.diff_bytes(difflib.unified_diff, old, new, _name("a", mutant.path), _name("b", mutant.path))
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)
