"""What an install takes from this machine: the installers, and their proxy, index and certificate settings."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from heldout.sandbox.secrets import masked

# Settings that name files or folders, which the sandbox has to show.
_PATH_SETTING = re.compile(
    r"SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO|PIP_(CERT|CONFIG_FILE)|UV_CONFIG_FILE"
    r"|(PIP|UV)_(FIND_LINKS|CONSTRAINT|BUILD_CONSTRAINT)|POETRY_CERTIFICATES_\w+_CERT"
)
_SETTING = re.compile(
    r"(?i:(https?|all|no)_proxy)|(PIP|UV)_(INDEX_URL|EXTRA_INDEX_URL|NO_INDEX)"
    r"|PIP_(PROXY|TRUSTED_HOST|DEFAULT_TIMEOUT|TIMEOUT|RETRIES|PRE|(NO|ONLY|PREFER)_BINARY)"
    r"|UV_(INDEX|DEFAULT_INDEX|INDEX_STRATEGY|INSECURE_HOST|NATIVE_TLS|SYSTEM_CERTS|HTTP_TIMEOUT|EXCLUDE_NEWER|OFFLINE)"
    r"|POETRY_(REPOSITORIES_\w+_URL|REQUESTS_TIMEOUT)|SETUPTOOLS_SCM_PRETEND_VERSION\w*"
)
_MACHINE_FILES = ("/etc/pip.conf", "/etc/xdg/pip", "/etc/uv/uv.toml")
_USER_FILES = (".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml")


def installer_variables(env: Mapping[str, str]) -> dict[str, str]:
    """The installers' settings in `env`. Any that holds one of the job's secrets stays behind."""
    return {
        name: value
        for name, value in env.items()
        if (_SETTING.fullmatch(name) or _PATH_SETTING.fullmatch(name)) and masked(value, env) == value
    }


def setting_paths(variables: Mapping[str, str]) -> list[Path]:
    """The files and folders that the installers' settings name."""
    words = [word for name, value in variables.items() if _PATH_SETTING.fullmatch(name) for word in _paths(value)]
    paths = [Path(word) for word in dict.fromkeys([*_MACHINE_FILES, *words]) if word.startswith("/")]
    # These the sandbox shows already, and a mount cannot be made on a link inside them.
    return [
        path
        for path in paths
        if path.exists() and not any(path.is_relative_to(shown) for shown in ("/usr", "/etc/ssl/certs", "/etc/pki"))
    ]


def _paths(value: str) -> list[str]:
    return [value] if Path(value).exists() else [word.removeprefix("file://") for word in re.split(r"[\s,]+", value)]


def copy_user_settings(env: Mapping[str, str], home: Path) -> None:
    for name in _USER_FILES:
        if "HOME" in env and (source := Path(env["HOME"], name)).is_file():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, home / name)
