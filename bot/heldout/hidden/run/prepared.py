"""A set's cases, made ready to run on any number of versions of a project."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, replace

from heldout.config.hidden import HiddenConfig
from heldout.errors import PrivateError
from heldout.hidden.cases.catalog import Catalog
from heldout.hidden.results import Kind
from heldout.hidden.run.commands import Command
from heldout.hidden.run.fixtures import Fixtures, configured_paths
from heldout.hidden.run.obstacles import BaseNames
from heldout.hidden.run.oracle import BadOracle, ask_references
from heldout.hidden.run.questions import Question, written_question
from heldout.project.environment import Environment
from heldout.project.layout import in_test_folder
from heldout.project.project import Project


@dataclass(frozen=True, repr=False)
class PreparedCases:
    catalog: Catalog
    policy: HiddenConfig
    fixtures: Fixtures
    paths: tuple[str, ...]  # the base's `pythonpath`
    questions: Mapping[str, tuple[Question | Command, ...]]  # by id, for every data and oracle case
    base_names: BaseNames
    environment: Environment  # the base's

    @property
    def product_paths(self) -> tuple[str, ...]:
        return tuple(path for path in self.paths if not in_test_folder(f"{posixpath.normpath(path)}/"))

    @property
    def helper_paths(self) -> list[str]:
        """The test folders from which a pytest case imports helpers."""
        configured = (path for path in self.paths if path not in self.product_paths)
        return [*configured, *map(str, self.fixtures.helper_folders())]

    def is_set_up_like(self, other: "PreparedCases") -> bool:
        """Whether the two have the same `pythonpath` and `environment`."""
        return (self.paths, self.environment) == (other.paths, other.environment)

    def with_fixtures_of(self, project: Project) -> "PreparedCases":
        return replace(
            self,
            fixtures=Fixtures.find(project),
            paths=_import_paths(project),
            environment=project.environment.for_hidden_run(project.root),
        )


def prepare(catalog: Catalog, policy: HiddenConfig, base: Project, seed: str) -> PreparedCases:
    """Make cases ready to run. The trusted `base` supplies fixtures and references' imports, and must outlive this."""
    paths, environment = _import_paths(base), base.environment.for_hidden_run(base.root)
    questions: dict[str, tuple[Question | Command, ...]] = {
        case.id: (Command(case.entry) if case.entry.command else written_question(case.entry),)
        for case in catalog.cases
        if case.entry and case.kind is Kind.DATA
    }
    questions |= ask_references(catalog, policy, replace(base, environment=environment), paths, seed)
    fixtures = Fixtures.find(base) if catalog.visible else Fixtures(base.root)
    return PreparedCases(catalog, policy, fixtures, paths, questions, BaseNames(base), environment)


def prepare_earlier(catalog: Catalog, policy: HiddenConfig, base: Project, seed: str) -> PreparedCases:
    """Prepare cases that an amendment replaced. Their references may need code that is gone, and cannot be mended."""
    try:
        return prepare(catalog, policy, base, seed)
    except BadOracle as error:
        others = tuple(case for case in catalog.cases if case.id != error.case.id)
        return prepare_earlier(replace(catalog, cases=others), policy, base, seed)
    except PrivateError:
        written = tuple(case for case in catalog.cases if case.kind is not Kind.ORACLE)
        return prepare(replace(catalog, cases=written), policy, base, seed)


def _import_paths(project: Project) -> tuple[str, ...]:
    return (*configured_paths(project.root), *project.environment.import_paths)
