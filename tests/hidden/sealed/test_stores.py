"""One contract for all three stores, and what is special to each. Vault is a real server."""

import base64
import json
import random
import socket
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import hvac
import jwt
import pytest
import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from heldout.config import parse_config
from heldout.config.hidden import StoreConfig
from heldout.errors import UsageError
from heldout.git.repo import Repo
from heldout.hidden.sealed.contents import digest
from heldout.hidden.sealed.stores import open_store
from heldout.hidden.sealed.stores.base import BlobDamaged, StoreDown
from support.needs import program
from support.repos import Checkout
from support.servers import serving
from support.sets import open_editor, seal

ROOT = {"VAULT_TOKEN": "dummy"}


@contextmanager
def unserved_port():
    """Bound, so that it is ours, but not listening."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    with unserved_port() as port:
        options = [f"-dev-listen-address=127.0.0.1:{port}", "-dev-root-token-id=dummy", "-dev-no-store-token"]
    home = tmp_path_factory.mktemp("vault")
    with open(home / "log", "wb") as log:
        command = [program("vault"), "server", "-dev", *options]
        server = subprocess.Popen(command, env={"HOME": str(home)}, stdout=log, stderr=log)
    client = hvac.Client(f"http://127.0.0.1:{port}", token="dummy")
    try:
        for _ in range(600):
            assert server.poll() is None, (home / "log").read_text()
            try:
                client.secrets.kv.v2.create_or_update_secret("ready", {"ready": True})
                break
            except (requests.RequestException, hvac.exceptions.VaultError):
                time.sleep(0.1)
        yield client
    finally:
        server.kill()
        server.wait()


@pytest.fixture(params=["repository", "git", "vault"])
def config(request, checkout):
    if request.param == "git":
        checkout.git("init", "-q", "--bare", "../private.git")
        return StoreConfig("git", "../private.git")
    if request.param == "vault":
        return StoreConfig("vault", request.getfixturevalue("vault").url, path=f"sets/{uuid.uuid4()}")
    return StoreConfig()


def store_for(config, checkout, env=ROOT):
    return open_store(config, Repo(checkout.path), None, env)


@pytest.mark.parametrize("size", [1, 1_500_000])
def test_what_one_client_puts_another_gets(config, checkout, size):
    blob = random.Random(size).randbytes(size)
    assert store_for(config, checkout).put(blob) == digest(blob)
    assert store_for(config, checkout).get(digest(blob)) == blob


def test_writers_at_once_lose_nothing_even_with_the_same_blob(config, checkout):
    blobs = [b"one", b"two", b"one", b"three"]
    with ThreadPoolExecutor(4) as pool:
        names = list(pool.map(lambda blob: store_for(config, checkout).put(blob), blobs))
    assert [store_for(config, checkout).get(name) for name in names] == blobs


def test_missing_blob_is_an_error(config, checkout):
    with pytest.raises(BlobDamaged, match="is missing from"):
        store_for(config, checkout).get(digest(b"never put"))


def test_wrong_content_is_an_error_and_is_not_overwritten(config, checkout):
    store = store_for(config, checkout)
    store._write(digest(b"right"), b"wrong")
    for attempt in (lambda: store.put(b"right"), lambda: store.get(digest(b"right"))):
        with pytest.raises(BlobDamaged, match="is damaged in"):
            attempt()


def test_seal_moves_the_set_to_the_store_that_the_policy_names(config, checkout, hidden):
    checkout.env.update(ROOT)
    seal(checkout, {"test_a.py": "def test_a(): pass"})
    hidden.ok("open", "cases")
    settings = {name: value for name, value in vars(config).items() if value != getattr(StoreConfig(), name)}
    checkout.write({".heldout.yml": json.dumps({"hidden": {"store": settings}})})
    hidden.ok("seal", "cases", "--reason", "Moving")
    hidden.ok("rekey", "--key-file", "../new")
    lock = open_editor(checkout).lock()
    assert lock.store == config
    assert any((checkout.path / ".heldout/blobs").glob(f"{lock.blob}*")) == (config.kind == "repository")
    assert "test_a.py::test_a" in hidden.ok("list", env={"HELDOUT_KEY_FILE": "../new"})


@pytest.mark.parametrize("kind", ["git", "vault"])
def test_store_that_is_down_is_an_error_and_leaves_the_lock_alone(checkout, hidden, kind):
    lock = seal(checkout).lock
    with unserved_port() as port:
        url = f"http://127.0.0.1:{port}"
        with pytest.raises(StoreDown, match="Check that it is up"):
            store_for(StoreConfig(kind, url), checkout).get(lock.blob)
        checkout.write({".heldout.yml": f"hidden: {{store: {{kind: {kind}, url: '{url}'}}}}", "cases/data": ""})
        ran = hidden("seal", "cases", env=ROOT)
    assert (ran.code, open_editor(checkout).lock()) == (3, lock)


def test_git_store_sends_its_token_as_a_header_and_never_prints_it(checkout):
    seen = []
    with serving(lambda request: seen.append(request.headers["Authorization"]) or (403, "")) as url:
        store = store_for(StoreConfig("git", f"{url}/private.git"), checkout, {"HELDOUT_STORE_TOKEN": "s3cret"})
        with pytest.raises(StoreDown, match="403") as error:
            store.get(digest(b""))
    assert set(seen) == {"Basic " + base64.b64encode(b"x-access-token:s3cret").decode()}
    assert "s3cret" not in f"{error.value} {store!r}"


def test_git_store_leaves_other_branches_alone(checkout):
    private = Checkout(checkout.path.parent / "private")
    tip = private.commit({"README.md": "Sealed sets"})
    store_for(StoreConfig("git", str(private.path)), checkout).put(b"blob")
    assert private.git("rev-parse", "main") == tip


@pytest.mark.parametrize(
    ("settings", "env", "said"),
    [
        ({}, {}, "There is no token"),
        ({}, {"VAULT_TOKEN": "wrong"}, "permission denied"),
        ({"mount": "nowhere"}, ROOT, "no handler for route"),
    ],
)
def test_vault_that_refuses_is_not_a_missing_blob(vault, checkout, settings, env, said):
    with pytest.raises(StoreDown, match=said):
        store_for(StoreConfig("vault", vault.url, **settings), checkout, env).get(digest(b""))


def test_vault_login_of_the_command_line_is_used(vault, checkout):
    checkout.write({".vault-token": "dummy\n"})
    assert store_for(StoreConfig("vault", vault.url), checkout, {"HOME": str(checkout.path)}).put(b"x") == digest(b"x")


def test_github_identity_opens_vault_only_from_the_bound_branch(vault, checkout):
    key = ec.generate_private_key(ec.SECP256R1())
    public = key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    vault.sys.enable_auth_method("jwt", path="github")
    vault.write_data("auth/github/config", data={"jwt_validation_pubkeys": [public.decode()]})
    vault.sys.create_or_update_policy("heldout", 'path "secret/data/heldout/*" { capabilities = ["create", "read"] }')
    role = {"role_type": "jwt", "user_claim": "sub", "token_policies": ["heldout"], "bound_audiences": ["our vault"]}
    vault.write_data("auth/github/role/ci", data={**role, "bound_claims": {"ref": "refs/heads/main"}})

    def github(request):
        query = {name: values[0] for name, values in parse_qs(urlsplit(request.path).query).items()}
        if request.headers["Authorization"] != "Bearer job-token":
            return 403, ""
        claims = {"sub": "repo:o/r", "aud": query["audience"], "ref": query["ref"]}
        claims.update(iat=int(time.time()), exp=int(time.time()) + 300)
        return 200, json.dumps({"value": jwt.encode(claims, key, "ES256")})

    config = StoreConfig("vault", vault.url, role="ci", auth_mount="github", audience="our vault")
    with serving(github) as url:

        def job(branch, token="job-token"):
            env = {"ACTIONS_ID_TOKEN_REQUEST_URL": f"{url}/?ref=refs/heads/{branch}"}
            return store_for(config, checkout, {**env, "ACTIONS_ID_TOKEN_REQUEST_TOKEN": token})

        name = job("main").put(b"blob")
        assert job("main").put(b"blob") == name
        with pytest.raises(StoreDown, match=r"Cannot log in as `ci`.*\"ref\""):
            job("feature").get(name)
        with pytest.raises(StoreDown, match="id-token: write"):
            job("main", "wrong").get(name)
        with pytest.raises(StoreDown, match="permission denied"):
            replace(job("main"), config=replace(config, path="elsewhere")).put(b"blob")


@pytest.mark.parametrize(
    ("store", "said"),
    [
        ("{kind: git}", "needs a `url`"),
        ("{url: x}", "`url` does not apply"),
        ("{kind: git, url: x, role: y}", "`role` does not apply"),
        ("{kind: git, url: 'https://me:token@example.com/x'}", "must not hold credentials"),
        ("{kind: vault, url: 'http://vault.example.com'}", "must use https"),
        ("{kind: vault, url: vault.example.com}", "the server's address"),
        ("{kind: valut}", "Did you mean `vault`"),
    ],
)
def test_bad_store_setting_is_named(store, said):
    with pytest.raises(UsageError, match=f"line 2: `hidden.store.*{said}"):
        parse_config(f"hidden:\n  store: {store}".encode())
