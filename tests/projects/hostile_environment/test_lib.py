import os
import sys

from lib import checked, unchecked


def test_clears_the_environment_and_moves(tmp_path):
    os.environ.clear()
    os.environ["PYTEST_CURRENT_TEST"] = ""
    os.chdir(tmp_path)
    unchecked(3)


def test_prints_what_is_not_utf8():
    os.write(1, b"\xff\xfe\x00")
    sys.stderr.buffer.write(b"\xe9")
    assert checked(3) == 5
