"""What heldout remembers about a pull request. It lives on the last line of its comment: there is no database."""

import base64
import contextlib
import re
from dataclasses import dataclass, replace

import pydantic

from heldout.errors import MeasureError
from heldout.github.ledger import Ledger
from heldout.hidden.sealed.keys import Keys
from heldout.hidden.sealed.sealing import SealBroken, seal, unseal
from heldout.model.mutants import MutantStatus
from heldout.model.report import Report

STATE_FORMAT = 1
MOST_SURVIVORS = 500
_PURPOSE = "pull request ledger"
_LINE = re.compile(r"\n<!-- heldout-state ([0-9]{1,6}) ([^\n]*) -->\s*\Z")


@dataclass(frozen=True)
class Pushes:
    """Ids of survivors. They are public and decide nothing, so they need no key. None: not known."""

    head: str = ""
    survivors: tuple[str, ...] | None = None
    earlier: tuple[str, ...] | None = None  # at the push before `head`

    def after(self, head: str, report: Report) -> "Pushes":
        ids = tuple(mutant.id for mutant in report.mutants if mutant.status is MutantStatus.SURVIVED)
        if report.mutation_detail is None:  # nothing was measured, so the next push is compared with the last that was
            return self
        earlier = self.earlier if head == self.head else self.survivors
        return Pushes(head, ids if len(ids) <= MOST_SURVIVORS else None, earlier)


@dataclass(frozen=True)
class State:
    pushes: Pushes = Pushes()
    sealed: bytes = b""  # the ledger, which a run with no key passes on as it is

    def ledger(self, pull: int, keys: Keys | None) -> Ledger:
        """Open the ledger. One that does not open counts as deleted: whoever can damage the comment can delete it."""
        if keys and self.sealed:
            with contextlib.suppress(SealBroken, ValueError):
                found = pydantic.TypeAdapter(Ledger).validate_json(unseal(keys, self.sealed, _PURPOSE))
                if found.pull == pull:
                    return found
        return Ledger(pull)

    def with_ledger(self, ledger: Ledger, keys: Keys | None) -> "State":
        if not keys:
            return self
        return replace(self, sealed=seal(keys, pydantic.TypeAdapter(Ledger).dump_json(ledger), _PURPOSE))


def join_comment(text: str, state: State) -> str:
    parts = (pydantic.TypeAdapter(Pushes).dump_json(state.pushes), state.sealed)
    return f"{text}\n<!-- heldout-state {STATE_FORMAT} {':'.join(base64.b64encode(p).decode() for p in parts)} -->"


def split_comment(comment: str | None) -> tuple[str, State]:
    """Split a comment into text and state. Only the last line is state: no text from a pull request can stand there."""
    line = _LINE.search(comment or "")
    if not (comment and line):
        return comment or "", State()
    if int(line[1]) != STATE_FORMAT:
        raise MeasureError(
            f"heldout's comment holds state in format {line[1]}, which needs another release of heldout. "
            "Use that release, or delete the comment."
        )
    try:
        public, sealed = (base64.b64decode(part, validate=True) for part in line[2].split(":"))
        return comment[: line.start()], State(pydantic.TypeAdapter(Pushes).validate_json(public), sealed)
    except ValueError:
        return comment[: line.start()], State()
