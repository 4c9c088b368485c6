"""Whether the project's tests pass in the sandbox, and what they lack there."""

import shutil
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from heldout.adoption.doctor.finding import Finding, Level
from heldout.adoption.doctor.needs import Need, NeedFinder
from heldout.adoption.doctor.suite import SuiteRun, first_error, run_suite
from heldout.adoption.workflows.writing import yaml_lines
from heldout.ci import in_ci
from heldout.config import CONFIG_FILE
from heldout.project.copy import open_copy, reusing_servers
from heldout.project.django import django_advice
from heldout.project.project import Project
from heldout.project.servers import SetupFailed
from heldout.sandbox.isolation import Isolation

_MOST_ROUNDS = 6  # each runs the suite, and gets past one more missing thing


@dataclass(frozen=True)
class TestsCheck:
    __test__ = False

    project: Project
    pytest_args: tuple[str, ...]
    env: Mapping[str, str]
    outside: Isolation | None  # how the tests may run without the sandbox, if they may

    def findings(self, inside: SuiteRun) -> Iterator[Finding]:
        """What to say of a run of the project as it is."""
        if isinstance(inside.stopped, SetupFailed):
            fix = (
                "Mend `environment.setup`. The sandbox has no network, and only its copy, /tmp and $HOME are writable."
            )
            yield Finding("Setup", Level.PROBLEM, str(inside.stopped), fix)
            yield Finding("Tests", Level.SKIPPED, "They cannot run before the set-up does.")
            return
        sandboxed = self.project.isolation is Isolation.SANDBOX
        summary = inside.summary(" in the sandbox" if sandboxed else "")
        lines = self._explained(inside) if sandboxed and not inside.is_clean else []
        if (advice := django_advice(self.project.root, "\n".join(inside.errors))) and advice not in summary:
            lines.append(advice)
        if inside.failures and not lines:
            lines.append(f"The first error is {first_error(inside.errors)}")
        level = Level.PROBLEM if not inside.passed else Level.WARNING if lines else Level.OK
        yield Finding("Tests", level, summary, "\n".join(lines))
        if self.project.environment.config.reset:
            yield self._reset()

    def _reset(self) -> Finding:
        try:
            with reusing_servers(self.project, is_tidy=True) as project:
                for _ in range(2):  # it runs when the servers are wanted again
                    with open_copy(project) as copy:
                        copy.reach_servers()
        except SetupFailed as error:
            return Finding("Reset", Level.PROBLEM, str(error), "Mend `environment.reset`.")
        return Finding("Reset", Level.OK, "`environment.reset` runs.")

    def _explained(self, inside: SuiteRun) -> list[str]:
        finder = NeedFinder(self.project, self.env)
        if self.outside is None:
            return self._from_errors_alone(finder, inside)
        outside = run_suite(replace(self.project, isolation=self.outside), self.pytest_args)
        if not (gain := outside.gain_over(inside)):
            if inside.failures:
                return [
                    f"Outside it they fail too. The first error is {first_error(inside.errors)}",
                    *_unset(finder, inside),
                ]
            return _unset(finder, outside)
        needs, best = self._search(finder, inside, outside)
        lines = [f"{gain} outside the sandbox.", *_config_lines(needs, "The tests need")]
        if outside.gain_over(best):
            errors = best.losses(outside)
            lines += _unseen(finder.unseen(errors, guess=True)) or _unexplained(errors)
        return lines

    def _from_errors_alone(self, finder: NeedFinder, inside: SuiteRun) -> list[str]:
        if not inside.errors:
            return []
        lines = [f"The first error is {first_error(inside.errors)}"] if inside.failures else []
        lines += _config_lines(finder.named(inside.errors), "The errors point to")
        lines += [*_unset(finder, inside), *_unseen(finder.unseen(inside.errors, guess=False))]
        if not in_ci(self.env):
            lines.append(
                "Beside a key or a token they run only there. `heldout doctor --no-sandbox` tries outside too."
            )
        return lines

    def _search(self, finder: NeedFinder, inside: SuiteRun, outside: SuiteRun) -> tuple[list[Need], SuiteRun]:
        """The variables and ports with which more tests pass in the sandbox, and the run that has them.

        Handing these over is safe only because the tests have just run outside, with all of them.
        """
        needs: list[Need] = []
        best = inside
        for _ in range(_MOST_ROUNDS):
            named = [need for need in finder.named(best.losses(outside)) if need not in needs]
            more = named or [need for need in finder.suspected() if need not in needs]
            if not (more and outside.gain_over(best)):
                break
            needs += more
            best = run_suite(finder.given(needs), self.pytest_args)
        if not best.gain_over(inside) and best.errors == inside.errors:
            return [], inside
        return self._fewest(finder, needs, best, inside), best

    def _fewest(self, finder: NeedFinder, needs: list[Need], best: SuiteRun, inside: SuiteRun) -> list[Need]:
        """Those of `needs` without which the run is worse. A guess that made no difference is not advice."""
        kept, groups = needs, [needs] if needs else []
        while groups:
            group = groups.pop()
            others = [need for need in kept if need not in group]
            run = run_suite(finder.given(others), self.pytest_args) if others else inside
            if not best.gain_over(run) and (best.passed or run.errors == best.errors):
                kept = others
            elif half := len(group) // 2:
                groups += [group[:half], group[half:]]
        return kept


def _config_lines(needs: list[Need], lead: str) -> list[str]:
    names, ports = [need for need in needs if isinstance(need, str)], [need for need in needs if isinstance(need, int)]
    if not needs:
        return []
    what = ", ".join([*(f"the variable {name}" for name in names), *(f"port {port}" for port in ports)])
    section = {key: value for key, value in (("inherit", names), ("ports", ports)) if value}
    lines = [f"{lead} {what}. Add to {CONFIG_FILE}:", _block(section)]
    if names:
        lines.append("Set each in heldout's workflows too, or give its value under `variables` in place of `inherit`.")
    if ports:
        lines.append("The workflows then need that server as a service. Hidden cases do not get `ports`, so better")
        lines.append("start it with `setup`: heldout's docs/applications.md has recipes for PostgreSQL and Redis.")
    return lines


def _block(section: Mapping[str, object]) -> str:
    return textwrap.indent("\n".join(yaml_lines({"environment": section})), "    ")


def _unset(finder: NeedFinder, run: SuiteRun) -> list[str]:
    if not (names := finder.unset(run.errors)):
        return []
    lead = f"Nothing sets {', '.join(names)}, here or in the sandbox. Add to {CONFIG_FILE}:"
    return [lead, _block({"variables": dict.fromkeys(names, "VALUE")})]


def _unseen(paths: list[str]) -> list[str]:
    if not paths:
        return []
    lines = [
        f"The sandbox does not show {', '.join(paths)}.",
        "It shows /usr, the project and its virtual environment.",
    ]
    if any(shutil.which(path) for path in paths):
        return [*lines, f"To show the programs on the PATH too, add to {CONFIG_FILE}:", _block({"inherit": ["PATH"]})]
    return [*lines, "Put the file in the project, or deselect its tests with `mutation.pytest_args`."]


def _unexplained(errors: list[str]) -> list[str]:
    lead = f"One that still fails there: {first_error(errors)}" if errors else "The sandbox skips some of them."
    return [lead, "It has no network and no home folder. Deselect tests that need those with `mutation.pytest_args`."]
