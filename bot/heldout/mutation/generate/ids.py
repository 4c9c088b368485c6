"""Mutants' ids. Nothing in one depends on line numbers, indentation or line endings."""

import hashlib
from dataclasses import replace

from heldout.mutation.generate.candidate import FileCatalogue
from heldout.mutation.generate.operators import Proposal
from heldout.mutation.generate.outline import Site
from heldout.mutation.generate.source import SourceText


class MutantIds:
    """An id is from the SHA-256 of `repr((path, statement, what precedes the edit in it, original, replacement))`.

    Each of the texts has its spaces made single. Ask for ids in the order of the edits' starts.
    """

    def __init__(self, path: str, source: SourceText) -> None:
        self._path, self._text = path, source.text
        self._places: dict[tuple[int, str], _PrefixHash] = {}

    def of(self, proposal: Proposal, site: Site) -> str:
        if (place := self._places.get((site.start, site.identity))) is None:
            lead = f"({self._path!r}, {site.identity!r}, "
            place = self._places[site.start, site.identity] = _PrefixHash(lead, self._text, site.start)
        original, new = (" ".join(text.split()) for text in (self._text[proposal.start : proposal.end], proposal.text))
        digest = place.digest(proposal.start, f", {original!r}, {new!r})")
        return "abcdf"[int(digest[-8:], 16) % 5] + digest[:7]  # a letter first, so that YAML never sees a number


class _PrefixHash:
    """The hash of a statement's text up to an edit. It is carried forward, since a table may be long."""

    def __init__(self, lead: str, text: str, start: int) -> None:
        self._text, self._reached = text, start
        self._is_empty, self._quotes = True, set[str]()
        # Which quotes `repr` puts around a string depends on those in it.
        self._hashes = {quote: hashlib.sha256((lead + quote).encode()) for quote in "'\""}

    def digest(self, end: int, rest: str) -> str:
        chunk = self._text[self._reached : end].rstrip()
        if chunk:
            words = " " * (chunk[0].isspace() and not self._is_empty) + " ".join(chunk.split())
            self._hashes["'"].update(repr(words + "'\"")[1:-4].encode())
            self._hashes['"'].update(repr(words + "'")[1:-2].encode())
            self._quotes.update(quote for quote in self._hashes if quote in words)
            self._is_empty, self._reached = False, self._reached + len(chunk)
        quote = '"' if self._quotes == {"'"} else "'"
        whole = self._hashes[quote].copy()
        whole.update((quote + rest).encode())
        return whole.hexdigest()


def with_unique_ids(files: list[FileCatalogue]) -> None:
    """Give a suffix to the later of two equal ids, which happen among tens of thousands of mutants."""
    taken: set[str] = set()
    for file in files:
        for at, candidate in enumerate(file.candidates):
            name = candidate.mutant.id
            while name in taken:
                name += "0"
            taken.add(name)
            if name != candidate.mutant.id:
                file.candidates[at] = replace(candidate, mutant=replace(candidate.mutant, id=name))
