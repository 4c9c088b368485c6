"""What an install takes from this machine: the installers' settings, and for the repository's own code their logins."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from heldout.git.repo import Repo
from heldout.project.passwords import passwords_in, secret_parts, without_passwords
from heldout.sandbox.secrets import holds_secret

_LOGIN = r"(UV_INDEX|POETRY_HTTP_BASIC)_\w+_(USERNAME|PASSWORD)"
_CREDENTIAL = re.compile(rf"{_LOGIN}|\w+_CLIENT_CERT")
# Settings that name files or folders, which the sandbox has to show.
_PATH_SETTING = re.compile(
    r"SSL_(CERT_FILE|CERT_DIR|CLIENT_CERT)|(REQUESTS|CURL)_CA_BUNDLE|GIT_SSL_CAINFO|PIP_(CLIENT_)?CERT"
    r"|(PIP|UV)_FIND_LINKS|POETRY_CERTIFICATES_\w+_CERT"
)
# Settings that name files of more settings.
_FILE_SETTING = re.compile(r"(PIP|UV)_(CONFIG_FILE|CONSTRAINT|BUILD_CONSTRAINT)")
_SETTING = re.compile(
    r"(?i:(https?|all|no)_proxy)|(PIP|UV)_(INDEX_URL|EXTRA_INDEX_URL|NO_INDEX)|XDG_CONFIG_DIRS"
    r"|PIP_(PROXY|TRUSTED_HOST|DEFAULT_TIMEOUT|TIMEOUT|RETRIES|PRE|(NO|ONLY|PREFER)_BINARY)"
    r"|UV_(INDEX|DEFAULT_INDEX|INDEX_STRATEGY|INSECURE_HOST|NATIVE_TLS|SYSTEM_CERTS|HTTP_TIMEOUT|EXCLUDE_NEWER|OFFLINE)"
    r"|POETRY_(REPOSITORIES_\w+_URL|REQUESTS_TIMEOUT)|SETUPTOOLS_SCM_PRETEND_VERSION\w*"
    rf"|{_LOGIN}|{_PATH_SETTING.pattern}|{_FILE_SETTING.pattern}"
)
_MACHINE_FILES = ("/etc/pip.conf", "/etc/uv/uv.toml")
_XDG_FILES = ("pip/pip.conf", "uv/uv.toml")
# The sandbox shows these already, and a mount cannot be made on a link inside a folder that it shows.
_ALWAYS_SHOWN = ("/usr", "/etc/ssl/certs", "/etc/pki")

_COMMENT = re.compile(r"(?m)^[ \t]*[#;].*\n?")
_CLIENT_CERTIFICATE = re.compile(r"(?m)^client[-_]cert[ \t]*[=:].*\n?")
_PIP_OPTION = r"(?m)^(?:{})[ \t]*[=:](.*(?:\n[ \t]+.*)*)"
_NETRC_VALUE = r'(?:"(?:\\.|[^"\\])*"|\S+)'
_NETRC_ENTRY = re.compile(
    rf"(?<!\S)(?:machine\s+\S+|default)(?:\s+#.*|\s+(?!(?:machine|default|macdef)\s)\w+\s+{_NETRC_VALUE})*"
)


@dataclass(repr=False)
class InstallSettings:
    """An install's command, variables and files. The key and the job's tokens are in none of them."""

    env: Mapping[str, str]
    with_credentials: bool
    command: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    home_files: dict[str, str] = field(default_factory=dict)  # texts, by path from the install's own home
    machine_files: dict[Path, str] = field(default_factory=dict)  # texts, to be shown in place of those files
    shown: list[Path] = field(default_factory=list)  # certificates and folders of packages
    withheld: set[str] = field(default_factory=set)  # the names of the settings that lost something
    passwords: set[str] = field(default_factory=set)  # whether withheld or not

    @classmethod
    def of(cls, env: Mapping[str, str], command: str, *, with_credentials: bool) -> "InstallSettings":
        settings = cls(env, with_credentials)
        settings.command = settings._filtered("the install command", command)
        for name in filter(_SETTING.fullmatch, env):
            settings._add_variable(name, env[name])
        settings._add_config_files()
        settings._add_netrc_files()
        settings._add_git_rewrites()
        return settings

    def write(self, home: Path, copies: Path) -> tuple[dict[str, str], dict[Path, Path]]:
        """Write the files. Gives the variables, and each of the `copies` with the path at which to show it."""
        moved = {copies / str(number): path for number, path in enumerate(self.machine_files)}
        texts = {home / name: text for name, text in self.home_files.items()}
        texts |= {copy: self.machine_files[path] for copy, path in moved.items()}
        for file, text in texts.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch(0o600)
            file.write_bytes(os.fsencode(text))
        netrc = {"NETRC": str(home / "netrc")} if "netrc" in self.home_files else {}
        return self.variables | netrc, {copy: self._mount_point(path) for copy, path in moved.items()}

    def _mount_point(self, path: Path) -> Path:
        is_shown = any(path.is_relative_to(str(folder)) for folder in (*_ALWAYS_SHOWN, *self.shown))
        return path.resolve() if is_shown else path

    def _withholds(self, name: str, credential: str) -> bool:
        if self.with_credentials and not holds_secret(credential, self.env):
            return False
        self.withheld.add(name)
        return True

    def _filtered(self, name: str, text: str) -> str:
        self.passwords |= passwords_in(text)
        text = without_passwords(text, lambda credential: self._withholds(name, credential))
        lines = text.splitlines(keepends=True)
        return "".join(line for line in lines if not (holds_secret(line, self.env) and self._withholds(name, line)))

    def _add_variable(self, name: str, value: str) -> None:
        if not _CREDENTIAL.fullmatch(name):
            kept = self._filtered(name, value)
            if value and not kept:
                return
            value = kept
        else:
            if name.endswith("_PASSWORD"):
                self.passwords.add(value)
            elif name.endswith("_USERNAME"):
                password = self.env.get(name.removesuffix("USERNAME") + "PASSWORD", "")
                self.passwords.update(secret_parts(value, password))
            if self._withholds(name, value):
                return
        self.variables[name] = value
        if _PATH_SETTING.fullmatch(name):
            self._show(value)
        elif _FILE_SETTING.fullmatch(name):
            self._add_machine_files(*_paths(value))

    def _show(self, value: str) -> None:
        self.shown += [path for path in _paths(value) if not any(map(path.is_relative_to, _ALWAYS_SHOWN))]

    def _add_config_files(self) -> None:
        folders = filter(os.path.isabs, (self.env.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"))
        self._add_machine_files(*map(Path, _MACHINE_FILES), *(Path(at, name) for at in folders for name in _XDG_FILES))
        config = Path(self.env.get("XDG_CONFIG_HOME") or self._home / ".config")
        sources = {f".config/{name}": config / name for name in _XDG_FILES}
        for name, source in {**sources, ".pip/pip.conf": self._home / ".pip/pip.conf"}.items():
            if (text := _read(source)) is not None:
                self.home_files[name] = self._config(source, text)

    def _add_machine_files(self, *paths: Path) -> None:
        for path in paths:
            if path not in self.machine_files and (text := _read(path)) is not None:
                self.machine_files[path] = ""  # it may name itself
                self.machine_files[path] = self._config(path, text)

    def _config(self, path: Path, text: str) -> str:
        """What the install gets of a config file. The files that it names are added too."""
        text = self._filtered(path.name, _COMMENT.sub("", text))
        text = _CLIENT_CERTIFICATE.sub(lambda line: "" if self._withholds(path.name, line[0]) else line[0], text)
        for value in re.findall(_PIP_OPTION.format("(?:client[-_])?cert|find[-_]links"), text):
            self._show(value.strip())
        for value in re.findall(_PIP_OPTION.format("(?:build[-_])?constraint"), text):
            self._add_machine_files(*_paths(value.strip()))
        return text

    def _add_netrc_files(self) -> None:
        # pip, uv and Poetry read the file that NETRC names, and git the one at home.
        named = re.sub(r"^~(?=/)", lambda _: str(self._home), self.env.get("NETRC", ""))
        for name, source in {".netrc": self._home / ".netrc", "netrc": Path(named)}.items():
            if (text := _read(source)) is None:
                continue
            entries = _NETRC_ENTRY.findall(_COMMENT.sub("", text))
            for entry in entries:
                self.passwords.update(secret_parts(_netrc_value("login|user", entry), _netrc_value("password", entry)))
            self.home_files[name] = "".join(f"{entry}\n" for entry in entries if not self._withholds("netrc", entry))

    def _add_git_rewrites(self) -> None:
        sections = []
        for target, prefix in _git_rewrites(self.env):
            entry = f"{target} {prefix}"
            self.passwords |= (found := passwords_in(entry))
            if not ((found or holds_secret(entry, self.env)) and self._withholds("git's insteadOf", entry)):
                sections.append(f"[url {_quoted(target)}]\n\tinsteadOf = {_quoted(prefix)}\n")
        self.home_files[".gitconfig"] = "".join(sections)

    @property
    def _home(self) -> Path:
        return Path(self.env.get("HOME") or os.devnull)


def is_setting(name: str) -> bool:
    """Whether a variable is one of the installers'."""
    return bool(_SETTING.fullmatch(name))


def _git_rewrites(env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The machine's, the user's and the variables' `insteadOf`. One that leads to SSH or a folder could not work."""
    outside_any_repository = Repo(Path("/"), env={**env, "GIT_DIR": os.devnull})
    listed = outside_any_repository.run("config", "--null", "--get-regexp", r"^url\.(https?|git)://.*\.insteadof$")
    for entry in filter(None, os.fsdecode(listed.stdout).split("\0")):
        key, _, prefix = entry.partition("\n")
        yield key.removeprefix("url.").removesuffix(".insteadof"), prefix


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'


def _netrc_value(keyword: str, entry: str) -> str:
    found = re.search(rf"\s(?:{keyword})\s+({_NETRC_VALUE})", entry)
    return re.sub(r'^"|"$|\\(.)', r"\1", found[1]) if found else ""


def _paths(value: str) -> list[Path]:
    """The files and folders of this machine that a setting names."""
    words = [value] if os.path.exists(value) else re.split(r"[\s,]+", value)
    paths = (word.removeprefix("file://") for word in words)
    return [Path(path) for path in paths if os.path.isabs(path) and os.path.exists(path)]


def _read(file: Path) -> str | None:
    with suppress(OSError):
        return os.fsdecode(file.read_bytes()) if file.is_file() else None
    return None
