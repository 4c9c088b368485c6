"""`hidden.store`: where sealed sets are kept."""

import re
from dataclasses import dataclass, fields
from typing import Literal
from urllib.parse import urlsplit

from heldout.config.loopback import LOOPBACK
from heldout.config.section import Section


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
