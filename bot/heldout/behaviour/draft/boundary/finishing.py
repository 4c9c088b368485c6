"""The chosen cases as files: data cases where those pass, and else pytest cases that do."""

import contextlib
import itertools
import re
import statistics
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from heldout.behaviour.boundary.respelling import Unwritable
from heldout.behaviour.draft.boundary.as_data import steps_of
from heldout.behaviour.draft.boundary.choosing import BoundaryCase
from heldout.behaviour.draft.boundary.files import PytestCase, into_files
from heldout.behaviour.draft.boundary.probing import Prober
from heldout.behaviour.draft.writing import render_steps, unused
from heldout.deadline import NEVER

_FEWEST_IN_A_FILE, _MOST_IN_A_FILE, _DATA_CASES_IN_A_FILE = 8, 150, 12
_ROUNDS = 3  # without one case, another may fail
_PREFIX = re.compile(r"(?<=/)(api/)?(v\d+/)?")


class Finisher:
    def __init__(self, prober: Prober, taken: Collection[str]) -> None:
        """No file gets a name that is `taken`."""
        self._prober, self._stems = prober, [re.sub(r"^test_|\.\w+$", "", name) for name in taken]
        self._cases: dict[PytestCase, BoundaryCase] = {}
        self.files: dict[str, str] = {}
        self.written: list[BoundaryCase] = []

    def finish(self, chosen: Sequence[BoundaryCase]) -> None:
        for each in chosen:
            names = [case.name for case in self._cases]
            name = unused(_identifier(f"test {_brief(each.route)} {each.words}"), names, "_{}")
            mark = f"pytest.mark.heldout(category={each.route!r}, hint={each.hint.constant}, regression=True)"
            with contextlib.suppress(Unwritable):
                marks = [mark, *self._prober.marks(each.opening)]
                self._cases[each.opening.case(name, marks, each.lines, each.fixtures)] = each
        self._as_data()
        self._as_pytest([case for case, each in self._cases.items() if each not in self.written])

    def _as_data(self) -> None:
        steps = dict(_as_steps(self._cases))

        def render(cases: list[PytestCase]) -> str:
            return render_steps([_entry(each.name, self._cases[each], steps[each]) for each in cases])

        waiting = iter(steps)
        groups = iter(lambda: list(itertools.islice(waiting, _DATA_CASES_IN_A_FILE)), [])
        self._keep_what_passes(groups, "{}.yml", render)

    def _as_pytest(self, cases: list[PytestCase]) -> None:
        """A file has cases enough to be worth its start."""

        def render(some: list[PytestCase]) -> str:
            [file] = into_files(some, len(some))
            return file.render(uses_asyncio=self._prober.uses_asyncio)

        seconds = max(statistics.mean([self._cases[each].seconds for each in cases] or [0]), 0.01)
        size = int(min(max(_FEWEST_IN_A_FILE, self._prober.start_seconds / seconds), _MOST_IN_A_FILE))
        self._keep_what_passes((file.cases for file in into_files(cases, size)), "test_{}.py", render)

    def _keep_what_passes(
        self, groups: Iterable[list[PytestCase]], form: str, render: Callable[[list[PytestCase]], str]
    ) -> None:
        waiting = {self._stem(cases[0]): cases for cases in groups}
        for _ in range(_ROUNDS):
            texts = {form.format(stem): render(cases) for stem, cases in waiting.items()}
            results = self._prober.run("Running the cases", texts, NEVER)
            failed = {_title(result.case.rpartition("::")[2]) for result in results if not result.passed}
            for stem, cases in list(waiting.items()):
                waiting[stem] = [case for case in cases if _title(case.name) not in failed]
                if len(waiting[stem]) == len(cases):
                    self.files[form.format(stem)] = texts[form.format(stem)]
                    self.written += (self._cases[case] for case in waiting.pop(stem))
                elif not waiting[stem]:
                    del waiting[stem]

    def _stem(self, first: PytestCase) -> str:
        route = _brief(self._cases[first].route)
        topic = _identifier(re.split(r"[/{]", route.partition("/")[2])[0] if "/" in route else route)
        self._stems.append(unused(f"draft_{topic or 'pages'}", self._stems, "_{}"))
        return self._stems[-1]


def _as_steps(cases: Collection[PytestCase]) -> Iterator[tuple[PytestCase, list[dict[str, Any]]]]:
    for case in cases:
        with contextlib.suppress(Unwritable):
            yield case, steps_of(case)


def _entry(name: str, case: BoundaryCase, steps: list[dict[str, Any]]) -> dict[str, Any]:
    return {"name": _title(name), "category": case.route, "hint": case.hint.value, "regression": True, "steps": steps}


def _brief(route: str) -> str:
    return _PREFIX.sub("", route, count=1)


def _identifier(text: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", re.sub(r" -(?=\d)", " minus ", text).lower()))[:90]


def _title(name: str) -> str:
    return name.removeprefix("test_").replace("_", " ")
