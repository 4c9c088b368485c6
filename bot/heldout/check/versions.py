"""The versions of the project that a check runs: the head, its merge into the base, and the base."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property

from heldout.check.request import CheckRequest
from heldout.errors import MeasureError
from heldout.git.diff import differing_paths
from heldout.git.repo import Repo
from heldout.hidden.guard.footprint import are_docs_alone
from heldout.log import stage
from heldout.model.change import Absent, Commits
from heldout.mutation.options import Progress
from heldout.project.checkouts import checked_out, version_of
from heldout.project.environment import Environment
from heldout.project.install import Installer, InstallFailed, machine_python
from heldout.project.install_settings import InstallSettings, is_setting
from heldout.project.masking import Mask
from heldout.project.project import Project
from heldout.project.spare_trees import SpareTrees
from heldout.sandbox.isolation import Isolation


@dataclass(frozen=True)
class Pair:
    """What hidden cases and the comparison run on."""

    merged: Project
    base: Project  # if it could not be installed, only its files are of use
    base_failure: str | None = None


@dataclass
class Versions:
    """Makes each version when it is first asked for, and keeps it, or its failure, as long as `stack` lasts."""

    request: CheckRequest
    repo: Repo
    commits: Commits
    stack: ExitStack
    progress: Progress
    environment: Environment  # the head's, with the access that the rules give
    mask: Mask = field(init=False)  # for whatever is published of these versions' runs
    spare_trees: SpareTrees = field(default_factory=SpareTrees)  # of every version
    _made: dict[str, Project | MeasureError] = field(default_factory=dict)
    _pair: Pair | None = None

    def __post_init__(self) -> None:
        request = self.request
        self.stack.enter_context(self.spare_trees)
        settings = InstallSettings.of(request.env, request.install or "", with_credentials=request.with_credentials)
        self.mask = Mask(settings.passwords)
        self.stack.enter_context(self.mask.on_log_and_errors())
        if request.install:  # the tests get no more of an installer's setting than the install does
            inherited = {name: value for name, value in self.environment.inherited.items() if not is_setting(name)}
            inherited |= {
                name: value for name, value in settings.variables.items() if name in self.environment.inherited
            }
            self.environment = replace(self.environment, inherited=inherited)

    def head(self) -> Project:
        return self._version(self.commits.head, "the head")

    def merged(self) -> Project:
        self.head()
        return self._version(self.merge, "the merge")

    def pair(self) -> Pair:
        self._pair = self._pair or self._make_pair()
        return self._pair

    def install_all(self) -> None:
        """Install the head, the merge and the base side by side. A failure comes up when the version is asked for."""
        commits = [self.commits.head, self.merge, self.commits.base]
        own = {self.repo.tree_id(commit): commit for commit in commits}
        if len(own) > 1 and self.request.isolation is Isolation.SANDBOX:
            self.progress("Installing the versions", 0, 0)
            with stage("Installing the versions"):
                installed = self._installer().install_together(self.repo, list(own.values()), self.stack)
            for (tree, commit), made in zip(own.items(), installed, strict=True):
                if isinstance(made, Project):  # one that failed, perhaps because of the others, is tried again alone
                    self._keep(tree, replace(made, environment=self.environment.at(self.repo, commit)))
        self.pair()

    def is_same(self, commit: str, other: str) -> bool:
        return self.repo.tree_id(commit) == self.repo.tree_id(other)

    def differ_in_docs_alone(self, commit: str, other: str) -> bool:
        prefix = self.repo.in_project("")
        return are_docs_alone(path.removeprefix(prefix) for path in differing_paths(self.repo, commit, other))

    @cached_property
    def merge(self) -> str:
        return self.repo.merge(self.commits.base, self.commits.head)

    def _installer(self) -> Installer:
        request = self.request
        assert request.install
        python, isolation = machine_python(request.python), request.isolation.required()
        return Installer(request.install, python, isolation, request.env, request.with_credentials)

    def absent(self, *, with_base: bool) -> tuple[Absent, ...]:
        """What the versions made so far had to do without."""
        skipped = self._pair.base if self._pair and not with_base else None
        projects = [made for made in self._made.values() if isinstance(made, Project) and made is not skipped]
        return tuple({each.path: each for project in reversed(projects) for each in project.absent}.values())

    def absent_from_head(self) -> tuple[Absent, ...]:
        head = self._made.get(self.repo.tree_id(self.commits.head))
        return head.absent if isinstance(head, Project) else ()

    def _make_pair(self) -> Pair:
        merged = self.merged()
        try:
            return Pair(merged, self._version(self.commits.base, "the base"))
        except InstallFailed as error:
            python = machine_python(self.request.python)
            bare = Project(
                merged.top, merged.tree, merged.folder, python, merged.isolation, environment=self.environment
            )
            files = self.stack.enter_context(version_of(bare, self.repo, self.commits.base, None))
            return Pair(merged, files, str(error))

    def _version(self, commit: str, name: str) -> Project:
        tree = self.repo.tree_id(commit)
        if tree not in self._made:
            try:
                with stage(f"Preparing {name}"):
                    self._keep(tree, self._make(commit, name))
            except MeasureError as error:
                self._made[tree] = error
        if isinstance(made := self._made[tree], MeasureError):
            raise made
        return made

    def _keep(self, tree: str, project: Project) -> None:
        self._made[tree] = replace(project, spare_trees=self.spare_trees)

    def _make(self, commit: str, name: str) -> Project:
        request, repo = self.request, self.repo
        request.isolation.required()
        if request.install:
            self.progress(f"Installing {name}", 0, 0)
            installed = self.stack.enter_context(self._installer().install(repo, commit))
            return replace(installed, environment=self.environment.at(repo, commit))
        if commit != self.commits.head:
            return self.stack.enter_context(version_of(self.head(), repo, commit, self.commits.head))
        checkout = checked_out(repo, request.python, request.isolation, self.environment)
        if request.head is None:
            return checkout
        present = repo.snapshot() if (repo.top / repo.text("rev-parse", "--git-path", "index")).exists() else None
        return self.stack.enter_context(version_of(checkout, repo, commit, present))
