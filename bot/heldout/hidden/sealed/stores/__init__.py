"""Where sealed blobs are kept. A store never sees a key or a plain case."""

from collections.abc import Mapping
from importlib.util import find_spec

from heldout.config.hidden import StoreConfig
from heldout.git.repo import Repo
from heldout.hidden.sealed.stores.base import Store, StoreDown
from heldout.hidden.sealed.stores.git import GitStore
from heldout.hidden.sealed.stores.repository import RepositoryStore


def open_store(config: StoreConfig, repo: Repo, commit: str | None, env: Mapping[str, str]) -> Store:
    """The store that `config` names. It is sent credentials, so never pass a pull request's unchecked config."""
    if config.url is None:
        return RepositoryStore(repo, commit)
    if config.kind == "git":
        return GitStore(config.url, repo.root, env)
    if not find_spec("hvac"):
        raise StoreDown("The hidden set is kept in Vault, which needs an extra: install `heldout[vault]`.")
    from heldout.hidden.sealed.stores.vault import VaultStore

    return VaultStore(config, env)
