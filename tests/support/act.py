"""Runs a workflow under act, with this checkout as the action `OWNER/heldout@COMMIT`.

act probes for its outside address, so it gets a network namespace with nothing but loopback. One port of that is
relayed to the same port outside, where the test's server listens.
"""

import compileall
import contextlib
import json
import os
import py_compile
import re
import shutil
import socket
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from support.needs import program
from support.repos import Checkout

TOP = Path(__file__).parents[2]
_SETUP_PYTHON = re.search(r"actions/setup-python@\w+", (TOP / "templates/workflows/heldout.yml").read_text())[0]

# Runs inside the namespace: hands a listening socket out to the test, then becomes act.
_LAUNCH = """
import os, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as way_out, socket.create_server(("127.0.0.1", int(sys.argv[2]))) as port:
    socket.send_fds(way_out, [b"."], [port.fileno()])
os.execv(sys.argv[3], sys.argv[3:])
"""
_UPLOAD_STAND_IN = """
name: upload
description: Lists what would be uploaded.
inputs: {name: {description: ""}, path: {description: ""}, overwrite: {description: ""}}
runs:
  using: composite
  steps:
    - shell: bash
      run: ls "${{ inputs.path }}" | sed 's/^/uploaded /'
"""
_PYTHON_STAND_IN = """
name: python
description: Leaves the machine's Python in place.
inputs: {python-version: {description: ""}}
runs: {using: composite, steps: [{shell: bash, run: "true"}]}
"""


@dataclass
class Ran:
    code: int
    log: str


class Act:
    def __init__(self, folder, workflow):
        self.program, self.folder = program("act"), folder
        self.action, self.upload, tool = folder / "action", folder / "upload", folder / "tool"
        self.upload_ref = re.search(r"actions/upload-artifact@\w+", workflow)[0]
        for name in ("bot", "templates", ".github/action"):
            shutil.copytree(TOP / name, self.action / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(TOP / "action.yml", self.action)
        # Or every sandbox would compile the workers again. act's copies of the files have new times.
        compileall.compile_dir(
            self.action / "bot/heldout/worker", quiet=1, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH
        )
        # The action's own install needs the network, so it runs once out here. Under act it then finds its work done.
        subprocess.run([self.action / ".github/action/setup.sh", tool, program("python3.14")], check=True)
        workflow = workflow.replace("steps:\n", f'steps:\n      - run: ln -s "{tool}" "$RUNNER_TEMP/heldout-tool"\n')
        workflow = workflow.replace("      deployment: false\n", "")  # act 0.2.87 refuses the key as unknown
        for file, text in (
            (folder / "workspace/workflow.yml", workflow),
            (self.upload / "action.yml", _UPLOAD_STAND_IN),
            (folder / "python/action.yml", _PYTHON_STAND_IN),
        ):
            file.parent.mkdir()
            file.write_text(text)
        workspace = Checkout(folder / "workspace")  # or act fills its log with complaints
        workspace.commit()
        workspace.git("remote", "add", "origin", "https://github.example/o/r")

    def run(self, event_name, event, *, server_url, api_url, repository, secrets):
        (self.folder / "event.json").write_text(json.dumps(event))
        env = {
            "GITHUB_SERVER_URL": server_url,
            "GITHUB_API_URL": api_url,
            "GITHUB_REPOSITORY": repository,
        }
        command = [
            *(self.program, event_name, "-W", "workflow.yml", "-e", self.folder / "event.json"),
            *("-P", "ubuntu-24.04=-self-hosted", "--container-daemon-socket", "-", "--no-cache-server"),
            *("--artifact-server-addr", "127.0.0.1", "--action-offline-mode"),
            *("--local-repository", f"OWNER/heldout@COMMIT={self.action}"),
            *("--local-repository", f"{self.upload_ref}={self.upload}"),
            *("--local-repository", f"{_SETUP_PYTHON}={self.folder / 'python'}"),
            *(word for name, value in env.items() for word in ("--env", f"{name}={value}")),
            *(word for name in secrets for word in ("-s", name)),
        ]
        port = urlsplit(server_url).port
        outside, inside = socket.socketpair()
        isolate = [program("bwrap"), "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent", "--"]
        own = {name: str(self.folder / "home") for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME")}
        with outside, inside:
            process = subprocess.Popen(
                [*isolate, sys.executable, "-c", _LAUNCH, str(inside.fileno()), str(port), *command],
                cwd=self.folder / "workspace",
                env={**os.environ, **own, **secrets, "ACT_DISABLE_VERSION_CHECK": "1"},
                pass_fds=[inside.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            inside.close()
            _, descriptors, _, _ = socket.recv_fds(outside, 1, 1)
        assert descriptors, process.communicate()[0]
        with socket.socket(fileno=descriptors[0]) as listener:
            threading.Thread(target=_relay, args=(listener, port), daemon=True).start()
            try:
                log = process.communicate(timeout=600)[0]
            finally:
                process.kill()
                listener.shutdown(socket.SHUT_RDWR)
        return Ran(process.returncode, log)


def _relay(listener, port):
    with contextlib.suppress(OSError):
        while True:
            threading.Thread(target=_connect, args=(listener.accept()[0], port), daemon=True).start()


def _connect(client, port):
    with client, socket.create_connection(("127.0.0.1", port)) as server:
        back = threading.Thread(target=_copy, args=(server, client), daemon=True)
        back.start()
        _copy(client, server)
        back.join()


def _copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
