"""Keeping the installers' passwords out of reports, errors and the log. An install or a test may print them."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

from heldout.errors import HeldoutError
from heldout.log import log
from heldout.sandbox.secrets import MASK, SHORTEST_TELLING, spellings

T = TypeVar("T")

_SHORTEST_MASKED = 4
_ELLIPSIS = r"\.\.\.|…"
_KEPT_OF_A_CUT = 6  # pytest shows only the ends of a long value
_KEYS = ("path", "folder", "commits", "id")  # fields by which heldout finds things, all public already


class Mask(logging.Filter):
    def __init__(self, passwords: Iterable[str]) -> None:
        super().__init__()
        telling = sorted((each for each in passwords if len(each) >= _SHORTEST_MASKED), key=len, reverse=True)
        patterns = [pattern for each in telling for pattern in _patterns(each)]
        self._pattern = re.compile("|".join(patterns)) if patterns else None

    def __call__(self, value: T) -> T:
        """A text, or plain data such as a report, with every password replaced."""
        return cast(T, self._masked(value, self._pattern)) if self._pattern else value

    def _masked(self, value: Any, pattern: re.Pattern[str]) -> Any:
        if type(value) is str:
            return pattern.sub(MASK, value)
        if type(value) in (tuple, list):
            return type(value)(map(self, value))
        if isinstance(value, dict):
            return {key: self(each) for key, each in value.items()}
        if is_dataclass(value) and not isinstance(value, type):
            names = (each.name for each in fields(value) if each.init and each.name not in _KEYS)
            return replace(value, **{name: self(getattr(value, name)) for name in names})
        return value

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self(record.getMessage()), ()
        return True

    @contextmanager
    def on_log_and_errors(self) -> Iterator[None]:
        log.addFilter(self)
        try:
            yield
        except HeldoutError as error:
            error.args = self(error.args)
            raise
        finally:
            log.removeFilter(self)


def _patterns(password: str) -> Iterator[str]:
    for form in spellings(password):
        # A short one turns up inside other words by chance.
        is_short = form == password and len(form) < SHORTEST_TELLING
        yield rf"(?<![^\W_]){re.escape(form)}(?![^\W_])" if is_short else re.escape(form)
    if len(password) >= SHORTEST_TELLING:
        start, end, middle = re.escape(password[:_KEPT_OF_A_CUT]), re.escape(password[-_KEPT_OF_A_CUT:]), len(password)
        yield rf"{start}\S{{0,{middle}}}?(?={_ELLIPSIS})"
        yield rf"(?:(?<=\.\.\.)|(?<=…))\S{{0,{middle}}}?{end}"
