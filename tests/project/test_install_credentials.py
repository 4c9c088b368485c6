"""Index passwords are for the repository's own branches, and for nobody to read."""

import base64
import logging
import os
import sys
import zipfile
from pathlib import Path

import pytest

from heldout.errors import MeasureError
from heldout.git.repo import Repo
from heldout.log import log
from heldout.project.install import Installer, InstallFailed, machine_python
from heldout.project.install_settings import InstallSettings
from heldout.project.masking import Mask
from heldout.report.json_report import render_json
from heldout.sandbox.isolation import Isolation
from support.servers import serving
from support.shop import CODE, PROJECT, RIGHT, WITH_UV, checked

PASSWORD, IN_URL, TOKEN = "made/up+pass9", "made%2Fup%2Bpass9", "ghs_madeup0123456789"
RANDOM = "a1B2c3D4e5F6g7H8"


@pytest.fixture
def env(tmp_path):
    (tmp_path / "home").mkdir()
    machine = {"XDG_CONFIG_DIRS": str(tmp_path / "xdg"), "GIT_CONFIG_SYSTEM": os.devnull}
    return {"HOME": str(tmp_path / "home"), "GITHUB_TOKEN": TOKEN, **machine, **WITH_UV}


def put(file, text):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(text)
    return str(file)


def everywhere(env, folder, secret):
    """Put a secret in each place that an install takes settings from."""
    url = f"https://ada:{secret}@index.invalid/simple"
    for name in ("home/.config/pip/pip.conf", "home/.pip/pip.conf", "xdg/pip/pip.conf"):
        put(folder / name, f"# {secret}\n[global]\nindex-url = {url}\nconstraint = {folder}/pins.txt\n")
    for name in ("home/.config/uv/uv.toml", "xdg/uv/uv.toml"):
        put(folder / name, f'[[index]]\nurl = "{url}"\n')
    put(folder / "pins.txt", f"--extra-index-url {url}\n")
    put(folder / "home/.netrc", f"machine index.invalid login ada password {secret}\n")
    put(folder / "home/.gitconfig", f'[url "{url}"]\ninsteadOf = file:\n')
    return env | {
        "PIP_CONFIG_FILE": put(folder / "named.conf", f"[global]\nproxy = ada:{secret}@proxy.invalid:3128\n"),
        "UV_CONFIG_FILE": put(folder / "named.toml", f"index-url = '{url}'\n"),
        "NETRC": put(folder / "named.netrc", f"default\n  login ada\n  password {secret}\n"),
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.https://{secret}@git.invalid/.insteadOf",
        "GIT_CONFIG_VALUE_0": "variable:",
        **dict.fromkeys(("PIP_INDEX_URL", "UV_INDEX", "https_proxy", "POETRY_REPOSITORIES_A_URL"), url),
        **dict.fromkeys(("UV_INDEX_A_PASSWORD", "POETRY_HTTP_BASIC_A_PASSWORD"), secret),
    }


def installing(checkout, command, env, *, own):
    installer = Installer(f"{command} # uv", machine_python(sys.executable), Isolation.SANDBOX, env, own)
    return installer.install(Repo.discover(checkout.path), "HEAD")


@pytest.mark.parametrize(
    ("own", "secret", "copies"),
    [(False, "madeup-pass9", 0), (True, TOKEN, 0), (True, "madeup-pass9", 18)],
    ids=["fork", "token of the job", "own branch"],
)
def test_only_own_branches_get_passwords_and_none_the_jobs_token(checkout, sandbox, env, tmp_path, own, secret, copies):
    checkout.commit(PROJECT)
    files = f"$(find ~ {tmp_path}/xdg {tmp_path}/named.* {tmp_path}/pins.txt -type f)"
    command = f"{{ env; cat {files}; }} > seen.txt"
    with installing(checkout, command, everywhere(env, tmp_path, secret), own=own) as project:
        seen = (project.tree / "seen.txt").read_text()
    assert seen.count(secret) == copies
    assert seen.count("index.invalid/simple") >= 11
    assert "proxy.invalid:3128" in seen


@pytest.mark.parametrize(
    ("given", "left"),
    [
        ("https://token@a.invalid/simple https://u:p@ss@b.invalid", "https://a.invalid/simple https://b.invalid"),
        ("one=https://u:pa/ss@a.invalid/,http://u:p@[::1]:80", "one=https://a.invalid/,http://[::1]:80"),
        ("u:p@proxy.invalid:3128", "proxy.invalid:3128"),
        (f"https://a.invalid/{RANDOM}/team/simple/", "https://a.invalid/withheld/team/simple/"),
        (
            "https://a.invalid/index.html?v=1&access_token=made-up-1",
            "https://a.invalid/index.html?v=1&access_token=withheld",
        ),
        ("https://a.invalid:8443/@team/whl/cu118/manylinux_2_28_x86_64/", None),
        (f"git+https://a.invalid/lib@{RANDOM} git+ssh://git@a.invalid/lib https://a.invalid/{RANDOM}/a.whl", None),
        ("USE_AUTH=1 pip install -C key=value google-auth==2.23.10", None),
    ],
)
def test_fork_gets_an_address_without_its_login(env, given, left):
    settings = InstallSettings.of(env | {"UV_INDEX": given}, given, with_credentials=False)
    assert settings.variables["UV_INDEX"] == settings.command == (left or given)


def test_fork_gets_other_settings_but_no_client_certificate(env):
    passed = {"no_proxy": "a,b", "SSL_CERT_FILE": "/ca.pem", "POETRY_CERTIFICATES_A_CERT": "/ca.pem"}
    kept_back = {"POETRY_CERTIFICATES_A_CLIENT_CERT": "/key.pem", "UV_INDEX_A_USERNAME": "ada", "PIP_TARGET": "/opt"}
    variables = InstallSettings.of(env | passed | kept_back, "", with_credentials=False).variables
    assert variables == passed | {"XDG_CONFIG_DIRS": env["XDG_CONFIG_DIRS"]}


@pytest.mark.parametrize(
    "secret", [TOKEN, TOKEN.replace("_", "%5F"), base64.b64encode(f"x:{TOKEN}".encode()).decode(), "AGE-SECRET-KEY-1A"]
)
def test_entry_with_a_secret_of_the_job_is_dropped_and_its_neighbours_stay(env, secret):
    logins = {"a": "made-up", "b": secret, "c": "made-up"}
    netrc = " ".join(f"machine {host} login u password {word}" for host, word in logins.items())
    put(f"{env['HOME']}/.netrc", netrc)
    rewrites = (f'[url "https://u:{word}@{host}/"]\ninsteadOf = {host}:\n' for host, word in logins.items())
    put(f"{env['HOME']}/.gitconfig", "".join(rewrites))
    files = InstallSettings.of(env, "", with_credentials=True).home_files
    assert files[".netrc"] == "machine a login u password made-up\nmachine c login u password made-up\n"
    assert [f"@{host}/" in files[".gitconfig"] for host in logins] == [True, False, True]


@pytest.fixture
def index(tmp_path):
    """The address of an index that has the package `private`, for the login of ada."""
    name, info = "private-1-py3-none-any.whl", "private-1.dist-info"
    with zipfile.ZipFile(tmp_path / name, "w") as wheel:
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: private\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")

    def answer(request):
        if request.headers["Authorization"] != f"Basic {base64.b64encode(f'ada:{PASSWORD}'.encode()).decode()}":
            return 401, ""
        return 200, (tmp_path / name).read_bytes() if request.path.endswith(name) else f'<a href="/{name}">{name}</a>'

    with serving(answer, "text/html") as address:
        yield address


@pytest.mark.parametrize("place", ["uv variables", "netrc", "pip.conf"])
def test_private_index_serves_an_own_branch_and_a_fork_is_told_why_not(checkout, sandbox, env, index, place):
    checkout.commit(PROJECT)
    env |= {"UV_DEFAULT_INDEX": f"team={index}/simple", "PIP_INDEX_URL": f"{index}/simple"}
    command = "uv pip install private"
    if place == "uv variables":
        env |= {"UV_INDEX_TEAM_USERNAME": "ada", "UV_INDEX_TEAM_PASSWORD": PASSWORD}
    elif place == "netrc":
        put(f"{env['HOME']}/.netrc", f"machine 127.0.0.1 login ada password {PASSWORD}\n")
    else:
        url = env.pop("PIP_INDEX_URL").replace("//", f"//ada:{IN_URL}@")
        env["PIP_CONFIG_FILE"] = put(
            f"{env['HOME']}/pip.conf", f"[global]\nindex-url = {url}\nextra-index-url = {url}\n"
        )
        # Borrowed, which spares the seconds that putting pip into the environment takes.
        env["PIP_FIND_LINKS"] = pytest.importorskip("pip").__path__[0]
        command = "python $PIP_FIND_LINKS install private"
    with installing(checkout, command, env, own=True) as project:
        assert (project.interpreter.site_packages[0] / "private-1.dist-info").is_dir()
    told = r"no credentials from (UV_INDEX_TEAM_PASSWORD|netrc|pip\.conf).*never a fork's"
    with pytest.raises(InstallFailed, match=told), installing(checkout, command, env, own=False):
        pass


def test_password_that_a_failing_install_prints_is_masked(checkout, sandbox, env):
    checkout.commit(PROJECT)
    command = "echo $UV_INDEX_A_PASSWORD; printf ada:$UV_INDEX_A_PASSWORD | base64; false"
    with (
        pytest.raises(InstallFailed, match=r"\n\[secret\]\nYWRhOm\[secret\]"),
        installing(checkout, command, env | {"UV_INDEX_A_PASSWORD": PASSWORD}, own=True),
    ):
        pass


def test_password_that_a_test_prints_later_is_masked_in_the_report(pull, project_python):
    test = "def test(): raise Exception(open('left.txt').read())\n"
    checkout = pull({CODE: f"{RIGHT}A = 1\n", "tests/test_it.py": test}, cases=None)
    site = "lib/python3*/site-packages"
    command = f"cp -r $PIP_FIND_LINKS/{site}/* $VIRTUAL_ENV/{site}; echo $UV_INDEX_A_PASSWORD > left.txt # uv"
    env = {"UV_INDEX_A_PASSWORD": PASSWORD, "PIP_FIND_LINKS": str(project_python.parent.parent), **WITH_UV}
    report = render_json(checked(checkout, head="pr", install=command, env=env, with_credentials=True).report)
    assert "Exception: [secret]" in report
    assert PASSWORD not in report


def test_mask_covers_encoded_and_cut_passwords_the_log_and_errors(caplog, monkeypatch):
    mask = Mask([PASSWORD, "short"])
    assert mask(f"{IN_URL} 'made/up...p+pass9' short shorter") == "[secret] '[secret]...[secret]' [secret] shorter"
    monkeypatch.setattr(log, "propagate", True)
    caplog.set_level(logging.DEBUG, log.name)
    with pytest.raises(MeasureError, match=r"^\[secret\]$"), mask.on_log_and_errors():
        log.debug("test_login[%s]", PASSWORD)
        raise MeasureError(PASSWORD)
    assert caplog.messages == ["test_login[[secret]]"]
