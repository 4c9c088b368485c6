"""The `hidden` section: the policy, which always comes from the base branch."""

import re
from dataclasses import dataclass, field, fields
from typing import Annotated, Literal
from urllib.parse import urlsplit

from annotated_types import Ge, Gt, Le

from heldout.config.loopback import LOOPBACK
from heldout.config.section import Section


@dataclass(frozen=True)
class RotationConfig(Section):
    """When a case is worn, and what becomes of it."""

    days: Annotated[int, Ge(1), Le(36_500)] = 90
    """A case is worn after more days in use than this."""
    evaluations: Annotated[int, Ge(1)] = 200
    """A case is worn after more evaluations than this."""
    budget: Annotated[float, Gt(0)] = 600
    """Seconds for comparing the mutants that worn cases catch with those that their replacements do."""
    publish: str | None = None
    """A folder, such as `tests/retired`, in which to offer retired cases as public tests. Default: they stay sealed."""

    def __post_init__(self) -> None:
        parts = (self.publish or "").rstrip("/").split("/")
        if self.publish is not None and any(not part or part.startswith(".") for part in parts):
            raise ValueError("`publish` should be a plain folder within the project, such as tests/retired")


@dataclass(frozen=True)
class StoreConfig(Section):
    """Where sealed sets are kept. Credentials come from the environment, never from here."""

    kind: Literal["repository", "git", "vault"] = "repository"
    """This repository, a separate git repository, or HashiCorp Vault."""
    url: str | None = None
    """The git repository's URL, or the Vault server's address."""
    mount: str = "secret"
    """Vault: where the KV version 2 engine is mounted."""
    path: str = "heldout"
    """Vault: the folder within that engine."""
    namespace: str | None = None
    """Vault: the namespace, on servers that have them."""
    role: str | None = None
    """Vault: the role to log in as with GitHub's OIDC token."""
    auth_mount: str = "jwt"
    """Vault: where the JWT auth method is mounted."""
    audience: str | None = None
    """Vault: the audience to ask GitHub for. Default: GitHub's own, the URL of the repository's owner."""

    def __post_init__(self) -> None:
        allowed = {"repository": ("kind",), "git": ("kind", "url")}.get(self.kind)
        for setting in fields(self):
            if allowed and setting.name not in allowed and getattr(self, setting.name) != setting.default:
                raise ValueError(f"`{setting.name}` does not apply to a store of `kind: {self.kind}`")
        if self.kind == "repository":
            return
        if not self.url:
            raise ValueError(f"a {self.kind} store needs a `url`")
        if re.match(r"https?://", self.url):
            address = urlsplit(self.url)
            if "@" in address.netloc:
                raise ValueError("`url` must not hold credentials, since this file is committed")
            if address.scheme == "http" and address.hostname not in LOOPBACK:
                raise ValueError("`url` must use https, or the store's token would travel in the clear")
        elif self.kind == "vault":
            raise ValueError("`url` should be the server's address, such as https://vault.example.com:8200")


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
