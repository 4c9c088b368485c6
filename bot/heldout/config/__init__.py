"""`.heldout.yml`, typed and validated."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from heldout.config.compare import CompareConfig
from heldout.config.environment import EnvironmentConfig
from heldout.config.gate import GateConfig
from heldout.config.grow import GrowConfig
from heldout.config.hidden import HiddenConfig
from heldout.config.mutation import MutationConfig
from heldout.config.section import Section
from heldout.config.verifier import VerifierConfig
from heldout.errors import UsageError
from heldout.git.repo import Repo

CONFIG_FILE = ".heldout.yml"
_LARGEST = 5_000_000


@dataclass(frozen=True)
class Config(Section):
    """Settings for heldout. Every key is optional."""

    environment: EnvironmentConfig = field(default_factory=EnvironmentConfig)
    mutation: MutationConfig = field(default_factory=MutationConfig)
    hidden: HiddenConfig = field(default_factory=HiddenConfig)
    gate: GateConfig = field(default_factory=GateConfig)
    grow: GrowConfig = field(default_factory=GrowConfig)
    compare: CompareConfig = field(default_factory=CompareConfig)
    verifier: VerifierConfig = field(default_factory=VerifierConfig)

    @property
    def rules(self) -> "Config":
        """The settings that a pull request is judged by, or that say where a key is sent. The rest are defaults."""
        mutation = self.mutation if self.gate.mutation_score else MutationConfig()
        verifier = VerifierConfig(url=self.verifier.url)
        return Config(self.environment.access, mutation, self.hidden, self.gate, verifier=verifier)


def parse_config(content: bytes | None, name: str = CONFIG_FILE) -> Config:
    if not content:
        return Config()
    from heldout.yamlfile import read_yaml

    document = read_yaml(content, name)
    if document.data is None:
        return Config()
    if isinstance(document.data, dict):  # a section whose keys are all commented out is an empty one
        document = replace(document, data={key: {} if value is None else value for key, value in document.data.items()})
    config = document.validate(Config)
    # `1.10` and `007` are numbers to YAML, and text to a program.
    variables = {name: document.written(("environment", "variables", name)) for name in config.environment.variables}
    return replace(config, environment=replace(config.environment, variables={**variables}))


def load_config(root: Path) -> Config:
    content = working_config(root)
    if content is None and (root / ".heldout.yaml").exists():
        raise UsageError(f"heldout does not read .heldout.yaml. Rename it to {CONFIG_FILE}.")
    return parse_config(content)


def working_config(root: Path) -> bytes | None:
    """The content of the working tree's config, if it has one."""
    file = root / CONFIG_FILE
    try:
        if file.exists() and not file.is_file():
            raise UsageError(f"Cannot read {CONFIG_FILE}: it is a folder, a pipe or a device. Make it a plain file.")
        return Repo(root).read_working(CONFIG_FILE, _LARGEST)
    except OSError as error:
        raise UsageError(f"Cannot read {CONFIG_FILE}: {error.strerror}.") from None


def committed_config(repo: Repo, commit: str) -> bytes | None:
    """The content of a commit's config, if it has one."""
    return repo.read(commit, repo.in_project(CONFIG_FILE), _LARGEST)
