"""Oracle cases: generated inputs, and what the reference makes of them.

Both happen in a copy of their own, on heldout's interpreter, which has Hypothesis. Only the base's code is there.
"""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from heldout.config.hidden import HiddenConfig
from heldout.errors import PrivateError
from heldout.hidden.cases.catalog import Case, Catalog
from heldout.hidden.results import Kind
from heldout.hidden.run.caller import Caller
from heldout.hidden.run.failures import as_python
from heldout.hidden.run.questions import Expected, Question, Raises, Returns
from heldout.hidden.run.workers import START_SECONDS, CodeUnderTest, HiddenWorker, cases_folder, reported
from heldout.project.copy import ProjectCopy, reusing_servers
from heldout.project.install import Installed
from heldout.project.interpreter import inspect_interpreter
from heldout.project.own_code import provided_names
from heldout.project.project import Project
from heldout.sandbox.channel import WorkerLost
from heldout.worker import WorkerModule
from heldout.worker.scenario import SUBJECT, Action, Scenario, Step, modules_of
from heldout.worker.values import decode

# From a reference these are its own slips, not behaviour to hold the code to.
_SLIPS = frozenset({"builtins.NameError", "builtins.ImportError", "builtins.RecursionError", "builtins.MemoryError"})


class BadOracle(PrivateError):
    def __init__(self, case: Case, problem: str) -> None:
        super().__init__(f"The oracle case {case.id} cannot be used. {problem}")
        self.case = case


def ask_references(
    catalog: Catalog, policy: HiddenConfig, base: Project, paths: tuple[str, ...], seed: str
) -> dict[str, tuple[Question, ...]]:
    cases = [case for case in catalog.cases if case.kind is Kind.ORACLE]
    if not cases:
        return {}
    with open_references(catalog, policy, base, paths) as references:
        examples = references.examples(cases, seed)
        return {case.id: _questions(references, case, examples[case.id]) for case in cases}


@contextmanager
def open_references(
    catalog: Catalog, policy: HiddenConfig, base: Project, paths: tuple[str, ...]
) -> Iterator["References"]:
    with reusing_servers(base) as with_servers:  # `setup` needs the project's interpreter, which the pool remembers
        project = _on_own_interpreter(with_servers)
        subject = CodeUnderTest(project, paths, provided_names(project))
        with subject.copy(catalog.files) as copy, Caller(subject, copy, [cases_folder(copy)]) as caller:
            yield References(subject, copy, caller, policy.timeout)


@dataclass(repr=False)
class References:
    subject: CodeUnderTest
    copy: ProjectCopy
    caller: Caller
    timeout: float
    last_raised: str = ""  # the detail of the last exception

    def examples(self, cases: list[Case], seed: str) -> dict[str, list[Scenario]]:
        with self.subject.worker(self.copy, WorkerModule.HIDDEN_INPUTS, [cases_folder(self.copy)]) as worker:
            return {case.id: _generate(worker, case, seed) for case in cases}

    def question(self, case: Case, scenario: Scenario) -> Question:
        """Take a generated scenario's steps on the reference, and expect of the code what that does."""
        entry, expected = case.entry, list[Expected]()
        assert entry and entry.oracle
        own = tuple(replace(step, target=entry.oracle) if step.target == entry.call else step for step in scenario)
        self.caller.allow(entry.timeout or self.timeout)
        with self.caller.scenario(modules_of(own)) as ask:
            for number, answer in Question(own, (), eager=True).answers(ask, plain=True):
                step = own[number]
                is_references = step.target == entry.oracle or step.target.startswith(f"{SUBJECT}.")
                if "done" in answer and "outcome" not in answer:
                    has_result = is_references and "returned" in answer
                    expected.append(Returns(decode(answer["returned"]), entry.allowed) if has_result else None)
                    continue
                if "outcome" in answer or not is_references or not _SLIPS.isdisjoint(answer["raised"]):
                    problem = answer.get("detail") or reported(answer)[1]
                    raise BadOracle(case, f"This failed:\n{as_python(own[: number + 1])}\n{problem}")
                expected.append(Raises(answer["raised"][0].rpartition(".")[2]))
                self.last_raised = answer["detail"]
                if step.name:  # there is no object to go on with
                    break
        return Question(scenario[: len(expected)], tuple(expected), eager=True)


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
        git=base.git,
    )


def _generate(worker: HiddenWorker, case: Case, seed: str) -> list[Scenario]:
    entry = case.entry
    assert entry
    own_seed = int.from_bytes(hashlib.sha256(f"{seed} {case.id}".encode(errors="replace")).digest()[:16])
    request = {"reference": entry.oracle, "call": entry.call, "strategy": entry.inputs, "count": entry.examples}
    sequences = {"methods": entry.methods, "length": entry.length, "clock": entry.clock}
    seconds = START_SECONDS + entry.examples / 10
    try:
        answer = worker.ask({**request, **sequences, "seed": own_seed}, seconds)
    except WorkerLost as error:
        answer = {"detail": worker.lost(error, seconds)[1]}
    if not isinstance(examples := answer.get("examples"), list) or not examples:
        raise BadOracle(case, f"Its inputs could not be generated:\n{answer.get('detail')}")
    return [tuple(map(_step, example)) for example in examples]


def _step(sent: dict[str, Any]) -> Step:
    args, kwargs = decode(sent["input"])
    return Step(Action(sent["action"]), sent["target"], args, kwargs, sent["enter"], sent["name"])


def _questions(references: References, case: Case, examples: list[Scenario]) -> tuple[Question, ...]:
    questions = tuple(references.question(case, example) for example in examples)
    if not any(isinstance(expected, Returns) for question in questions for expected in question.expected):
        raise BadOracle(case, f"Its reference raises on every input, last with:\n{references.last_raised}")
    return questions
