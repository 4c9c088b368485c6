"""The servers whose data can be put back with no word from the project. Each is a child of this process."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path


class Unrestorable(Exception):
    """Only a new `setup` brings the servers back to how they were."""


class Postgres:
    """All its data is in files, so it is stopped while those are copied."""

    def __init__(self, pid: int) -> None:
        self._pid, self._data = pid, Path(os.readlink(f"/proc/{pid}/cwd"))
        self._program, self._words = os.readlink(f"/proc/{pid}/exe"), _words(pid, "cmdline")
        self._variables = dict(each.partition("=")[::2] for each in _words(pid, "environ"))

    def keeps_data_in(self, folders: list[str]) -> bool:
        return any(os.path.samefile(parent, folder) for parent in self._data.parents for folder in folders)

    def stop(self, *, keeps_data: bool) -> None:
        os.kill(self._pid, signal.SIGINT if keeps_data else signal.SIGQUIT)
        os.waitpid(self._pid, 0)

    def start(self) -> None:
        self._process = subprocess.Popen(  # held, or it would be waited for behind our back
            self._words,
            executable=self._program,
            env=self._variables,
            cwd=self._variables.get("PWD"),
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
        )
        self._pid, status = self._process.pid, self._data / "postmaster.pid"
        while not (status.exists() and status.read_text().rstrip().endswith("ready")):
            if self._process.poll() is not None:
                raise Unrestorable
            time.sleep(0.005)


class Redis:
    """One that `setup` left empty."""

    def __init__(self, pid: int) -> None:
        if not (title := re.search(r":(\d+)", " ".join(_words(pid, "cmdline")))):
            raise Unrestorable
        self._port = int(title[1])
        if not re.fullmatch(rb"\$\d+\s+# Keyspace\s*", self._ask(b"INFO keyspace")):
            raise Unrestorable

    def empty(self) -> None:
        if not self._ask(b"FLUSHALL").startswith(b"+OK"):
            raise Unrestorable

    def _ask(self, command: bytes) -> bytes:
        with socket.create_connection(("127.0.0.1", self._port)) as server:
            server.sendall(command + b"\r\nQUIT\r\n")
            return server.makefile("rb").read().removesuffix(b"+OK\r\n")


def server_of(pid: int) -> Postgres | Redis | None:
    """None for a process that has ended."""
    if os.waitpid(pid, os.WNOHANG)[0]:
        return None
    name = Path(f"/proc/{pid}/comm").read_text().strip()
    if name == "postgres":
        return Postgres(pid)
    if name in ("redis-server", "valkey-server"):
        return Redis(pid)
    raise Unrestorable


def _words(pid: int, part: str) -> list[str]:
    return os.fsdecode(Path(f"/proc/{pid}/{part}").read_bytes()).rstrip("\0").split("\0")
