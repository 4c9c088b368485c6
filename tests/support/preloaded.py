"""Runs the `heldout` command in a fork of a process that has already imported it.

Importing takes longer than most commands of the tests do. All else is as for a user: a process of its own, with its own
arguments, folder, variables and streams. The tests under act start it cold.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

_SECONDS = 600


def run_heldout(words, cwd, env):
    server = _server()
    with tempfile.TemporaryDirectory() as folder:
        out, err = Path(folder, "out"), Path(folder, "err")
        print(json.dumps([words, str(cwd), env, [os.devnull, str(out), str(err)]]), file=server.stdin, flush=True)
        return subprocess.CompletedProcess(words, int(server.stdout.readline()), out.read_text(), err.read_text())


def save_time():
    """The tests' functions are small, so a seeded search that finds nothing in them can give up sooner.

    What has been imported stays, so the garbage collector need not walk it again and again.
    """
    from heldout.behaviour.compare import search

    search._PATIENCE, search._SHORT_PATIENCE = search._PATIENCE // 4, search._SHORT_PATIENCE // 4
    gc.freeze()
    gc.set_threshold(20_000)


@functools.cache
def _server():
    server = subprocess.Popen(
        [sys.executable, "-P", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd="/"
    )
    atexit.register(server.communicate)
    return server


def _serve():
    import heldout

    for module in pkgutil.walk_packages(heldout.__path__, "heldout."):
        # The workers are for the project's Python, and the other two are slow to load and seldom used.
        if not any(word in module.name for word in ("__main__", ".worker.", "cosmic_ray", "vault")):
            importlib.import_module(module.name)
    save_time()
    for line in sys.stdin:
        if not (pid := os.fork()):
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
    sys.exit()


def _become(words, cwd, env, streams):
    for number, path in enumerate(streams):
        opened = os.open(path, os.O_RDWR | os.O_CREAT)
        os.dup2(opened, number)
        os.close(opened)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    sys.argv[1:] = words
    signal.alarm(_SECONDS)
    runpy.run_module("heldout", run_name="__main__")


if __name__ == "__main__":
    _become(*_serve())
