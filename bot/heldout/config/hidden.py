"""The `hidden` section: the policy, which always comes from the base branch."""

from dataclasses import dataclass, field
from typing import Annotated

from annotated_types import Ge, Gt

from heldout.config.rotation import RotationConfig
from heldout.config.section import Section
from heldout.config.store import StoreConfig


@dataclass(frozen=True)
class HiddenConfig(Section):
    """How hidden cases are kept, run and changed."""

    timeout: Annotated[float, Gt(0)] = 30
    """Seconds that one case may take."""
    plugins: tuple[str, ...] = ()
    """pytest plugins that hidden cases may use. No other is loaded."""
    maintainers: tuple[str, ...] = ()
    """Logins that may approve an amendment, beside those with the maintain or admin role."""
    approvals: Annotated[int, Ge(0)] = 1
    """Approvals that an amendment needs. With 0, for a sole maintainer, holding the key stands in for them."""
    bases: tuple[str, ...] = ()
    """Branches or globs, beside the default branch, whose pull requests get a status."""
    evaluations: Annotated[int, Ge(1)] = 10
    """Hidden evaluations that one pull request gets."""
    score_uncalibrated: bool = True
    """With false, a case is outside the score and the gate until it is calibrated or marked as a regression case."""
    rotation: RotationConfig = field(default_factory=RotationConfig)
    """When cases are worn, and what becomes of them."""
    store: StoreConfig = field(default_factory=StoreConfig)
    """Where the next sealed set is put. Default: in this repository."""
