import os
import time
from pathlib import Path

import lib
import pytest


@pytest.mark.parametrize("name", ["unchecked", "also_a", "also_b"])
def test_writes_to_fixed_files(name):
    for file in (Path("scratch.txt"), Path(os.environ.get("SHARED_FILE", "/tmp/shared.txt"))):
        file.write_text(str(os.getpid()))
        getattr(lib, name)(3)
        time.sleep(0.01)
        assert file.read_text() == str(os.getpid())


def test_spoils_a_tracked_file_when_it_fails():
    assert Path("data.txt").read_text() == "tracked\n"
    Path("data.txt").write_text("spoiled")
    assert lib.checked(3) == 5
    Path("data.txt").write_text("tracked\n")
