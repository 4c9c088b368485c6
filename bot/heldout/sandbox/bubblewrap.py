"""bubblewrap command lines."""

import functools
import glob
import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from heldout.errors import MeasureError
from heldout.sandbox.secrets import key_file


@dataclass(frozen=True)
class Mount:
    source: Path
    target: Path
    writable: bool = False


_LOCKED = ("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--new-session")
_NOBODY = "65534"
# Root may write to /proc/sys with no capability at all.
_KERNEL_SETTINGS = ("--ro-bind", "/proc/sys", "/proc/sys", "--ro-bind-try", *["/proc/sysrq-trigger"] * 2)
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/sys/devices/system/cpu")
# Not the whole of /etc, which holds credentials on many machines.
_ETC = (
    "alternatives", "fonts", "group", "hosts", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "localtime",
    "mime.types", "nsswitch.conf", "os-release", "passwd", "pki/ca-trust", "pki/tls/certs", "protocols", "services",
    "ssl/certs", "ssl/openssl.cnf", "timezone",
)  # fmt: skip


def sandbox_command(
    mounts: Iterable[Mount],
    cwd: Path,
    *,
    network: bool | int = False,
    links: Mapping[Path, Path] = {},
    options: Sequence[str] = (),
) -> list[str]:
    """The words to put before a command to run it in the sandbox.

    `network` is True for the machine's, or the id of a process that `network_command` started.
    Start it with no more environment than the code may read: bubblewrap's own stays visible in /proc.
    """
    command, mounts = [_bwrap(), *_LOCKED, "--die-with-parent", *options], list(mounts)
    if not isinstance(network, bool):
        command[:0] = [_nsenter(), f"--target={network}", "--user", "--net", "--preserve-credentials"]
    for path in _SYSTEM:
        command += ["--symlink", os.readlink(path), path] if os.path.islink(path) else ["--ro-bind-try", path, path]
    for name in (*_ETC, *(("resolv.conf",) if network is True else ())):
        command += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
    command += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/var/tmp", *_KERNEL_SETTINGS]
    command += [*(["--share-net"] if network else []), *_mount_options(mounts), *_key_masks(mounts)]
    for link, target in links.items():
        if not any(mount.target.is_relative_to(link) for mount in mounts):
            command += ["--symlink", str(target), str(link)]
    return [*command, "--chdir", str(cwd), "--"]


def network_command() -> list[str]:
    """The words that give heldout's own code a new network with only a loopback. No protection."""
    own = ["--unshare-user", "--unshare-net", "--cap-drop", "ALL", "--cap-add", "CAP_NET_BIND_SERVICE"]
    return [_bwrap(), *own, "--dev-bind", "/", "/", "--die-with-parent", "--"]


def variable_options(variables: Mapping[str, str]) -> bytes:
    """The content of a file for `--args`, which sets variables for the command and not for bubblewrap itself."""
    words = (word for name, value in variables.items() for word in ("--setenv", name, value))
    return b"".join(os.fsencode(word) + b"\0" for word in words)


def unprivileged_options() -> list[str]:
    """Options under which root appears as `nobody`, since servers such as PostgreSQL refuse to run as root."""
    return [] if os.geteuid() else ["--unshare-user", "--uid", _NOBODY, "--gid", _NOBODY]


def _key_masks(mounts: list[Mount]) -> list[str]:
    """Options that hide the key file, which may lie in a folder that the code needs, such as its environment."""
    key = key_file(os.environ)
    if key is None or not key.is_file():
        return []
    key = key.resolve()
    system = (Mount(Path(path), Path(path)) for path in _SYSTEM if not os.path.islink(path))
    shown = [(mount.source.resolve(), mount.target) for mount in (*system, *mounts)]
    places = [target / key.relative_to(source) for source, target in shown if key.is_relative_to(source)]
    return [word for place in places for word in ("--ro-bind", os.devnull, str(place))]


def mounts_command(mounts: Iterable[Mount], cwd: Path, options: Sequence[str] = ()) -> list[str]:
    """The words that only apply `mounts`. No protection, but every process ends when heldout does."""
    machine = ["--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "--die-with-parent"]
    return [_bwrap(), *options, *machine, *_mount_options(mounts), "--chdir", str(cwd), "--"]


def read_only_command(
    mounts: Iterable[Mount], cwd: Path, options: Sequence[str] = (), devices: Iterable[Path] = ()
) -> list[str]:
    """The words that show the whole machine read-only, but for `mounts`. They need no recent bubblewrap."""
    command = [_bwrap(), *options, "--ro-bind", "/", "/", "--dev", "/dev", "--unshare-pid", "--proc", "/proc"]
    command += [*_KERNEL_SETTINGS, "--die-with-parent"]
    for device in map(str, devices):
        command += ["--dev-bind-try", device, device]
    # /dev/shm is now private, but an environment or heldout's temporary folders may lie in the machine's.
    for folder in glob.glob("/dev/shm/*/"):
        command += ["--ro-bind-try", folder, folder] if os.access(folder, os.X_OK) else []
    return [*command, *_mount_options(mounts), "--chdir", str(cwd), "--"]


def _mount_options(mounts: Iterable[Mount]) -> list[str]:
    # Outer folders first, or they would hide what is mounted inside them.
    ordered = sorted(mounts, key=lambda mount: len(mount.target.parts))
    return [
        word
        for mount in ordered
        for word in ("--bind" if mount.writable else "--ro-bind", str(mount.source), str(mount.target))
    ]


def _bwrap() -> str:
    return shutil.which("bwrap") or ""


def _nsenter() -> str:
    if found := shutil.which("nsenter"):
        return found
    raise MeasureError("`environment.setup` and `ports` need the program nsenter. Install util-linux.")


@functools.cache
def failure(*command: str) -> str | None:
    """Why one of these command lines does not work on this machine, or None if it does."""
    if not command[0]:
        return "bubblewrap is not installed (on Debian and Ubuntu: `sudo apt-get install bubblewrap`)"
    try:
        done = subprocess.run([*command, "/bin/sh", "-c", ":"], env={}, capture_output=True, text=True)
    except OSError as error:
        return f"bubblewrap cannot start ({error.strerror})"
    if done.returncode:
        return (
            f"bubblewrap cannot start ({done.stderr.strip()}). It needs version 0.8 or later and, on Ubuntu 24.04, "
            "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`"
        )
    return None
