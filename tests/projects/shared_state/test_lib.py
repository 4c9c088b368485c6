import os
import sqlite3
from pathlib import Path

import lib
import pytest


@pytest.fixture(scope="session")
def value():
    return lib.for_fixture(3)


@pytest.fixture(scope="module")
def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table t (n)")
    return connection


def test_fills_cache():
    lib.cached(3)


def test_reads_cache():
    assert lib.cached(3) == 5


def test_makes_fixture(value):
    assert value is not None


def test_reads_fixture(value):
    assert value == 5


def test_sets_global():
    lib.configure(3)


def test_reads_global():
    assert lib.level() == 5


def test_sets_variable():
    lib.export(3)


def test_reads_variable():
    assert os.environ["SHARED_STATE"] == "5"


def test_writes_file():
    lib.save(3)


def test_reads_file():
    assert Path("saved.txt").read_text() == "5"
    Path("saved.txt").unlink()


def test_writes_row(database):
    lib.store(database, 3)


def test_reads_row(database):
    assert database.execute("select n from t").fetchall() == [(5,)]
