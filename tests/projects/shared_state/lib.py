import functools
import os
from pathlib import Path

_settings = {}


def _helper(x):
    return x + 2  # caught


@functools.cache
def cached(x):
    return _helper(x)


def for_fixture(x):
    return x + 2  # caught


def configure(x):
    _settings["level"] = x + 2  # caught


def level():
    return _settings.get("level")


def export(x):
    os.environ["SHARED_STATE"] = str(x + 2)  # caught


def save(x):
    Path("saved.txt").write_text(str(x + 2))  # caught


def store(database, x):
    row = [x + 2]  # caught
    database.execute("insert into t values (?)", row)
