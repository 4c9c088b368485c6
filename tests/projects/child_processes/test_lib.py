import multiprocessing
import subprocess
import sys

import lib


def call(name, **options):
    code = f"import lib; print(lib.{name}(3))"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options).stdout


def test_child():
    assert call("in_child") == "5\n"
    assert call("unchecked_in_child")


def test_child_with_no_environment():
    assert call("in_bare_child", env={}) == "5\n"


def test_fork():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(lib.in_fork, [3]) == 5
