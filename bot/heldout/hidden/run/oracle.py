"""Oracle cases: generated inputs, and what the reference makes of them.

Both happen in a copy of their own, on heldout's interpreter, which has Hypothesis. Only the base's code is there.
"""

import hashlib
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from heldout.config.hidden import HiddenConfig
from heldout.errors import PrivateError
from heldout.hidden.cases.catalog import Case, Catalog
from heldout.hidden.results import Kind
from heldout.hidden.run.caller import Caller
from heldout.hidden.run.questions import Question, Raises, Returns
from heldout.hidden.run.workers import START_SECONDS, CodeUnderTest, HiddenWorker, cases_folder, reported
from heldout.project.copy import reusing_servers
from heldout.project.install import Installed
from heldout.project.interpreter import inspect_interpreter
from heldout.project.own_code import provided_names
from heldout.project.project import Project
from heldout.sandbox.channel import WorkerLost
from heldout.worker import WorkerModule
from heldout.worker.values import decode

# From a reference these are its own slips, not behaviour to hold the code to.
_SLIPS = frozenset({"builtins.NameError", "builtins.ImportError", "builtins.RecursionError", "builtins.MemoryError"})


class BadOracle(PrivateError):
    def __init__(self, case: Case, problem: str) -> None:
        super().__init__(f"The oracle case {case.id} cannot be used. {problem}")


def ask_references(
    catalog: Catalog, policy: HiddenConfig, base: Project, paths: tuple[str, ...], seed: str
) -> dict[str, tuple[Question, ...]]:
    cases = [case for case in catalog.cases if case.kind is Kind.ORACLE]
    if not cases:
        return {}
    with ExitStack() as stack:
        # `setup` needs the project's interpreter, which the pool remembers.
        project = _on_own_interpreter(stack.enter_context(reusing_servers(base)))
        subject = CodeUnderTest(project, paths, provided_names(project))
        copy = stack.enter_context(subject.copy(catalog.files))
        first = [cases_folder(copy)]
        with subject.worker(copy, WorkerModule.HIDDEN_INPUTS, first) as worker:
            inputs = {case.id: _generate(worker, case, seed) for case in cases}
        with Caller(subject, copy, first) as caller:
            return {case.id: _questions(caller, case, inputs[case.id], policy.timeout) for case in cases}


def _on_own_interpreter(base: Project) -> Project:
    """The base on heldout's interpreter. Its packages come after heldout's, and only from the same Python version."""
    own, theirs = inspect_interpreter(Path(sys.executable)), base.interpreter
    borrowed = theirs.site_packages if theirs.version == own.version else ()
    sites = tuple(dict.fromkeys([*own.site_packages, *borrowed]))
    interpreter = replace(own, site_packages=sites, needs=(*own.needs, *theirs.needs))
    return Installed(
        base.top,
        base.tree,
        base.folder,
        interpreter,
        base.isolation,
        base.committed,
        base.environment,
        base.pool,
        base.git,
    )


def _generate(worker: HiddenWorker, case: Case, seed: str) -> list[Any]:
    assert case.entry
    own_seed = int.from_bytes(hashlib.sha256(f"{seed} {case.id}".encode(errors="replace")).digest()[:16])
    request = {"reference": case.entry.oracle, "strategy": case.entry.inputs, "count": case.entry.examples}
    seconds = START_SECONDS + case.entry.examples / 10
    try:
        answer = worker.ask({**request, "seed": own_seed}, seconds)
    except WorkerLost as error:
        answer = {"detail": worker.lost(error, seconds)[1]}
    if not isinstance(inputs := answer.get("inputs"), list) or not inputs:
        raise BadOracle(case, f"Its inputs could not be generated:\n{answer.get('detail')}")
    return inputs


def _questions(caller: Caller, case: Case, inputs: list[Any], timeout: float) -> tuple[Question, ...]:
    entry, questions = case.entry, []
    assert entry
    for data in inputs:
        answer, _ = caller.ask({"call": entry.oracle, "input": data}, entry.timeout or timeout)
        request = {"call": entry.call, "input": data}
        if "returned" in answer:
            questions.append(Question(request, Returns(decode(answer["returned"]), entry.allowed)))
        elif "raised" in answer and _SLIPS.isdisjoint(answer["raised"]):
            questions.append(Question(request, Raises(answer["raised"][0].rpartition(".")[2])))
        else:
            asked = Question({**request, "call": entry.oracle}, Raises("")).asked
            raise BadOracle(case, f"{asked} failed:\n{answer.get('detail') or reported(answer)[1]}")
    if all(isinstance(question.expected, Raises) for question in questions):
        raise BadOracle(case, f"Its reference raises on every input, last with:\n{answer['detail']}")
    return tuple(questions)
