"""The calls that the product makes on a test's mocks."""

import re
import sys
from typing import Any

from ..plain import plain
from ..watch import BoundaryWatch

# A correct rewrite may log in other words, or do without a private helper.
_INCIDENTAL = re.compile(
    r"(?i)(.*\.)?(_\w+|\w*log\w*|print|sleep|time|now|utcnow|monotonic|debug|info|warn\w*)([.(].*)?"
)
_MOST_CALLS = 20


def install(watch: BoundaryWatch, mock: Any) -> None:
    count = mock.CallableMixin._increment_mock_call

    def tapped(self: Any, /, *arguments: Any, **options: Any) -> None:
        if watch.current is not None and _is_called_by_the_product(watch):
            name = self._extract_mock_name()
            if not _INCIDENTAL.fullmatch(name):
                calls = watch.current.setdefault("mocks", {}).setdefault(name, [])
                calls += [{"args": plain(arguments), "kwargs": plain(options)}][: _MOST_CALLS - len(calls)]
                if source := _source_of(watch, self):
                    watch.current.setdefault("mock_sources", {})[name] = source
        count(self, *arguments, **options)

    mock.CallableMixin._increment_mock_call = tapped


def _is_called_by_the_product(watch: BoundaryWatch) -> bool:
    frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_filename.endswith(("mock.py", "<string>")):  # autospec adds one
        frame = frame.f_back
    return bool(watch.code.path_of(frame.f_code.co_filename))


def _source_of(watch: BoundaryWatch, mock: Any) -> str | None:
    """An expression that gives it in the test."""
    frames, way = watch.test_frames(), ""
    names = {id(thing): name for name, thing in (frames[-1].f_locals.items() if frames else ())}
    while mock is not None and id(mock) not in names:
        way = f".{'return_value' if mock._mock_new_name == '()' else mock._mock_new_name}{way}"
        mock = mock._mock_new_parent
    return None if mock is None else names[id(mock)] + way
