"""Changed methods that a class inherits. The tests may call them on one subclass only, and hold objects of another."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from heldout.behaviour.boundary.cases import WatchedCall
from heldout.behaviour.boundary.traces import Trace
from heldout.behaviour.compare.changes import HEAD, Changed
from heldout.behaviour.reading import Sources
from heldout.project.definitions import defined, definitions, mentioned
from heldout.project.syntax_trees import parsed

_MOST_OBJECTS = 3  # of one class


def inherited_methods(changed: Sequence[Changed], merged: Sources) -> dict[str, list[str]]:
    """By the name of each subclass in the same file: the public ones that it does not replace."""
    found = defaultdict(list)
    for each in changed:
        owner, _, method = each.name.rpartition(".")
        if owner and all(each.definitions) and not method.startswith("_"):
            for heir in definitions(parsed(merged.file(each.paths[HEAD]).content)).values():
                is_heir = isinstance(heir, ast.ClassDef) and any(owner in mentioned(base) for base in heir.bases)
                if is_heir and not any(method in defined(member) for member in heir.body):
                    found[heir.name].append(method)
    return dict(found)


def calls_on_heirs(traces: Iterable[Trace]) -> Iterator[WatchedCall]:
    """Each in the place of a call that a test makes on such an object."""
    tests = defaultdict[object, set[str]](set)
    for trace in traces:
        for crossing, method in ((each, method) for each in trace.crossings for method in each.inherits):
            seen = tests[crossing.label.partition(".")[0], method]
            if trace.test not in seen and len(seen) < _MOST_OBJECTS:
                seen.add(trace.test)
                yield WatchedCall(trace, crossing, method=method)
