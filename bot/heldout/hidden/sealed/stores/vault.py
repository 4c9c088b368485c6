"""Blobs in HashiCorp Vault's KV version 2 engine."""

import base64
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import hvac
import requests

from heldout.config.hidden import StoreConfig
from heldout.hidden.sealed.stores.base import Store, StoreDown

_PART_BYTES = 256 * 1024  # Vault's storage takes 512 KiB or 1 MiB an entry, and base64 adds a third
_TIMEOUT = 30


@dataclass(frozen=True)
class VaultStore(Store):
    """A blob is the secrets `PATH/DIGEST/0`, `/1` and so on. Part 0 is written last, so half a blob is no blob."""

    config: StoreConfig
    env: Mapping[str, str] = field(repr=False)

    @property
    def place(self) -> str:
        return f"Vault at {self.config.url} ({self.config.mount}/{self.config.path})"

    @contextmanager
    def _asking(self, what: str) -> Iterator[None]:
        """Turn errors into `StoreDown`, passing on only Vault's own list: a library's text can quote the request."""
        try:
            yield
        except (hvac.exceptions.Forbidden, hvac.exceptions.Unauthorized):
            raise StoreDown(f"Cannot {what} {self.place}: permission denied. Check the token and its policy.") from None
        except hvac.exceptions.VaultError as error:
            said = "; ".join(map(str, error.errors or ())).strip().rstrip(".") or "it gave no reason"
            raise StoreDown(f"Cannot {what} {self.place}: {said}.") from None
        except requests.exceptions.SSLError:
            raise StoreDown(f"Cannot {what} {self.place}: its certificate is not trusted. Set VAULT_CACERT.") from None
        except (requests.RequestException, LookupError, TypeError):
            raise StoreDown(f"Cannot {what} {self.place}: it does not answer. Check that it is up.") from None

    @cached_property
    def _client(self) -> Any:
        config = self.config
        verify = self.env.get("VAULT_CACERT") or True
        client = hvac.Client(config.url, token="", namespace=config.namespace, verify=verify, timeout=_TIMEOUT)
        if self.env.get("VAULT_TOKEN", "").strip():
            client.token = self.env["VAULT_TOKEN"].strip()
        elif config.role and self.env.get("ACTIONS_ID_TOKEN_REQUEST_URL"):
            identity = self._github_identity()
            with self._asking(f"log in as `{config.role}` to"):
                client.auth.jwt.jwt_login(config.role, identity, path=config.auth_mount)
        elif self.env.get("HOME") and (saved := Path(self.env["HOME"], ".vault-token")).is_file():
            client.token = saved.read_text().strip()
        else:
            raise StoreDown(
                f"There is no token for {self.place}. Run `vault login` or set VAULT_TOKEN; in a workflow, "
                "set `hidden.store.role` and give the job `id-token: write`."
            )
        return client

    def _github_identity(self) -> str:
        try:
            answer = requests.get(
                self.env["ACTIONS_ID_TOKEN_REQUEST_URL"],
                params={"audience": self.config.audience},
                headers={"Authorization": f"Bearer {self.env['ACTIONS_ID_TOKEN_REQUEST_TOKEN']}"},
                timeout=_TIMEOUT,
            )
            answer.raise_for_status()
            return str(answer.json()["value"])
        except (requests.RequestException, LookupError, TypeError):
            raise StoreDown("GitHub gave no OIDC token for Vault. Check that the job has `id-token: write`.") from None

    def _secret(self, name: str, part: int) -> dict[str, str]:
        return {"mount_point": self.config.mount, "path": f"{self.config.path.strip('/')}/{name}/{part}"}

    def _part(self, name: str, number: int) -> dict[str, Any] | None:
        try:
            answer = self._client.secrets.kv.v2.read_secret_version(
                **self._secret(name, number), raise_on_deleted_version=True
            )
        except hvac.exceptions.InvalidPath as error:
            if error.errors:  # no such engine, as opposed to no such secret
                raise
            return None
        return dict(answer["data"]["data"])

    def _read(self, name: str) -> bytes | None:
        parts: list[bytes] = []
        count = 1
        with self._asking("read from"):
            while len(parts) < count:
                if (secret := self._part(name, len(parts))) is None:
                    return None
                try:
                    count = int(secret["parts"])
                    parts.append(base64.b64decode(secret["content"]))
                except (LookupError, TypeError, ValueError):
                    break  # the digest will show it as damaged
        return b"".join(parts)

    def _write(self, name: str, blob: bytes) -> None:
        parts = [blob[at : at + _PART_BYTES] for at in range(0, len(blob), _PART_BYTES)]
        with self._asking("write to"):
            engine = self._client.secrets.kv.v2
            for number, part in reversed(list(enumerate(parts))):
                secret = {"parts": len(parts), "content": base64.b64encode(part).decode()}
                try:
                    engine.create_or_update_secret(**self._secret(name, number), secret=secret, cas=0)
                except (hvac.exceptions.InvalidRequest, hvac.exceptions.Forbidden):
                    # A part that exists fails check-and-set, or the policy of a token that may only create.
                    if self._part(name, number) is None:
                        raise
