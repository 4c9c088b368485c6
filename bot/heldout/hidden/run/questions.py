"""What a data or oracle case asks of the sandbox, and how the answers are judged outside it."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from heldout.hidden.cases.data_cases import Entry
from heldout.hidden.cases.steps import StepEntry
from heldout.hidden.cases.values import Tolerance, Unread, same
from heldout.hidden.results import Outcome
from heldout.hidden.run.caller import Ask, Caller, Message
from heldout.hidden.run.failures import UNREADABLE, Failure, as_python, shown
from heldout.hidden.run.workers import reported
from heldout.worker.replay import request_for
from heldout.worker.scenario import Action, Item, Scenario, Step, modules_of, still_entered
from heldout.worker.values import Held, Record, decode, encode, short_name

_EXIT = Step(Action.EXIT)
_NAME = re.compile(r"[\w.:]{1,300}")


@dataclass(frozen=True)
class Returns:
    value: Any
    tolerance: Tolerance

    def failure(self, answer: Message, ask: Ask) -> Failure | None:
        if not _is_done(answer):
            return _failure(answer, f"expected {shown(self.value)}\n")
        reader = _Reader(ask)
        actual = decode(answer["returned"])
        if same(self.value, actual, self.tolerance, reader.read):
            return None
        both = f"expected {shown(self.value)}\ngot      {shown(actual)}"
        if reader.failed:
            return _failure(reader.failed, f"{both}\n")
        if isinstance(actual, Held) and not (actual.fields or actual.items or isinstance(self.value, Record)):
            both += "\nThat is not plain data. Expect `!object` or `!partial`, or pass it to `list` or `dict` first."
        return Failure.wrong_answer(both, answer)


@dataclass(frozen=True)
class Raises:
    name: str
    message: str | None = None

    def failure(self, answer: Message, ask: Ask) -> Failure | None:
        kinds = () if "outcome" in answer else answer.get("raised", ())
        # By the class's own name alone, since a package often offers it from a shorter path.
        named = any(kind.rpartition(".")[2] == short_name(self.name) for kind in kinds)
        if named and (self.message is None or self.message in answer["message"]):
            return None
        expected = f"expected {self.name}" + (f" saying {self.message!r}" if self.message else "")
        if not _is_done(answer):
            return _failure(answer, f"{expected}\n")
        returned = answer if "returned" in answer else ask({"show": True})
        got = shown(decode(returned["returned"])) if _is_done(returned) else "a result, with no exception from the step"
        return Failure.wrong_answer(f"{expected}\ngot      {got}", answer)


Expected = Returns | Raises | None  # None: only that it raises nothing


@dataclass(frozen=True, repr=False)
class Question:
    """A scenario, and what each of its steps must give. Only the scenario enters the sandbox."""

    scenario: Scenario
    expected: tuple[Expected, ...]
    # Every result that has no name is sent at once, so that what an iterator raises counts as the call's own.
    eager: bool = False
    setup: int = 0  # how many of the steps only prepare

    def put(self, caller: Caller) -> Failure | None:
        """Take the steps up to the first that fails."""
        with caller.scenario(modules_of(self.scenario)) as ask:
            for number, answer in self.answers(ask):
                if failure := self.judge(number, answer, ask):
                    _leave(ask, still_entered(self.scenario[: number + 1]))
                    return self._placed(failure, number)
        return None

    def answers(self, ask: Ask, *, plain: bool = False) -> Iterator[tuple[int, Message]]:
        """Each step's number and answer. A step is sent when its turn comes, but a run of generated calls at once."""
        requests, number = list(self.requests(plain=plain)), 0
        while number < len(requests):
            run = list(itertools.takewhile(lambda request: request["show"], requests[number:]))
            if len(run) < 2:
                yield number, ask(requests[number])
                number += 1
                continue
            reply = ask({"steps": run})
            given = reply.get("answers")
            if not (isinstance(given, list) and 0 < len(given) <= len(run) and all(type(one) is dict for one in given)):
                yield number + len(run) - 1, {"outcome": None, **reply}  # any of them may have crashed or hung
                return
            yield from enumerate((_with_cause(answer, reply) for answer in given), number)
            number += len(given)

    def requests(self, *, plain: bool = False) -> Iterator[Message]:
        """All that is sent before each step's outcome is known. With `plain`, a result must be plain data."""
        keep, is_one_call = None, self.eager and len(self.scenario) == 1
        for step in self.scenario:
            show = self.eager and step.name is None and not step.enter
            yield {"step": request_for(step), "keep": keep, "show": show, "plain": plain, "only": is_one_call}
            keep = step.name

    def judge(self, number: int, answer: Message, ask: Ask) -> Failure | None:
        """Compare a step's answer with what is expected. A pass is never taken from the answer's own word."""
        expected = self.expected[number]
        try:
            if expected is None:
                return None if _is_done(answer) else _failure(answer)
            if isinstance(expected, Returns) and _is_done(answer) and "returned" not in answer:
                answer = ask({"show": True})
            return expected.failure(answer, ask)
        except UNREADABLE:
            return Failure(*reported(None), answer)

    def _placed(self, failure: Failure, number: int) -> Failure:
        """Add the steps that led to a failure."""
        answer, step = failure.answer, self.scenario[number]
        if number < self.setup and "cause" not in answer:
            answer = {**answer, "cause": "fixture", "entered": True}
        missing = None
        if failure.outcome is Outcome.MISSING:
            named = answer.get("missing")
            missing = named if isinstance(named, str) and _NAME.fullmatch(named) else step.target
        placed = replace(failure, answer=answer, missing=missing, steps=number + 1)
        return placed.after(as_python(self.scenario[: number + 1]))


def written_question(entry: Entry) -> Question:
    """The question of a case with steps, or with one call."""
    written, own = entry.all_steps, entry.own_steps
    setup = list(_asked(written[: -len(own)], entry))
    asked = [*setup, *_asked(own, entry)]
    asked += [(_EXIT, None)] * still_entered(tuple(step for step, _ in asked))
    scenario, expected = zip(*asked, strict=True)
    return Question(scenario, expected, eager=not entry.steps, setup=len(setup))


def _asked(steps: list[StepEntry], entry: Entry) -> Iterator[tuple[Step, Expected]]:
    for written in steps:
        yield written.step, _expected(written, entry)
        if written.enter and written.raises:
            yield _EXIT, None


def _expected(step: StepEntry, entry: Entry) -> Expected:
    if step.raises:
        return Raises(step.raises, step.message)
    if not step.expects_value:
        return None
    absolute = entry.tolerance if step.tolerance is None else step.tolerance
    relative = entry.relative_tolerance if step.relative_tolerance is None else step.relative_tolerance
    return Returns(decode(encode(step.expect)), Tolerance(absolute, relative))


@dataclass
class _Reader:
    """Reads more of the objects in a result. They are asked for only once the code has given the right class."""

    ask: Ask
    failed: Message | None = None

    def read(self, unread: Unread) -> None:
        wanted = [
            [held.number, None, encode(part.key)] if isinstance(part, Item) else [held.number, part, None]
            for held, part in unread
        ]
        reply = self.ask({"read": wanted})
        for (held, part), answer in zip(unread, reply.get("read", [reply] * len(unread)), strict=True):
            if not _is_done(answer):
                self.failed = self.failed or _with_cause(answer, reply)
            elif isinstance(part, Item):
                held.items[part.key] = decode(answer["returned"])
            else:
                held.fields[part] = decode(answer["returned"])


def _with_cause(answer: Message, reply: Message) -> Message:
    """One of the answers in a reply, with any obstacle that the worker saw meanwhile."""
    return {key: reply[key] for key in ("cause", "outside") if key in reply} | answer


def _is_done(answer: Message) -> bool:
    return answer.get("done") is True and answer.keys().isdisjoint(("outcome", "raised"))


def _failure(answer: Message, expected: str = "") -> Failure:
    """The failure of a step that gave no result."""
    if "raised" in answer and "outcome" not in answer:
        return Failure(Outcome.FAILED, f"{expected}raised\n{answer['detail']}", answer, raised=True)
    return Failure.reported(answer, expected)


def _leave(ask: Ask, count: int) -> None:
    """Leave the context managers of a failed case, whose locks and files would otherwise trouble the next."""
    for _ in range(count):
        if "outcome" in ask({"step": request_for(_EXIT), "keep": None, "show": False, "plain": True}):
            return
