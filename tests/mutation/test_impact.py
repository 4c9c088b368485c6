"""What a survivor is seen to do to its function, and what that means for showing it."""

import pytest

from support.repos import Checkout

CODE = """
import time
import uuid

class Table:
    def __init__(self):
        self.border, self.token = True, uuid.uuid4()

    def reset(self):
        self.border = True
        self.wide = True

def suffix(name):
    unused = 0
    if name.endswith(".txt"):
        return "text"
    return "text"

def price(count):
    is_bulk = count > 9
    total = (
        count * 4
    )
    return {"total": total, "is_bulk": is_bulk}

def notify(client, urgent):
    tries = 2
    reply = client(tries=tries)
    if urgent:
        return urgent.upper()

def stamp():
    return time.time() + len("a")

def lines(text):
    for line in text:
        yield line * 2

async def halved(number):
    return number / 2

def show(value):
    print(value, 7)

def gross(prices):
    vat = 20
    return (price + vat for price in prices)

def charge(cents):
    short = cents - 11
    raise ValueError(short)

def fill(box):
    size = 5
    for _ in range(1100):
        box.last = None
    return size
"""
TESTS = """
import asyncio
from unittest.mock import Mock

import pytest

import lib

@pytest.fixture(scope="module")
def table():
    return lib.Table()

def test_table(table):
    table.reset()

def test_suffix():
    assert lib.suffix("a.txt") == "text"

def test_price():
    assert not lib.price(2)["is_bulk"]

def test_others():
    lib.notify(Mock(), "now"), lib.stamp(), list(lib.lines("ab")), asyncio.run(lib.halved(3)), lib.show(1)

def test_later(table):
    lib.fill(table), list(lib.gross([1])), pytest.raises(ValueError, lib.charge, 1)
    assert not lib.price(3)["is_bulk"]
"""


@pytest.fixture(scope="module")
def ran(tmp_path_factory, project_python):
    checkout = Checkout(tmp_path_factory.mktemp("impact") / "repo")
    checkout.env = {"VIRTUAL_ENV": str(project_python.parent.parent)}
    checkout.commit({"lib.py": CODE, "test_lib.py": TESTS})
    return checkout.heldout("mutate", "--no-cache", "--exhaustive", report=True)


def test_each_survivor_has_the_impact_that_its_tests_show(ran):
    same = "a number that makes no difference to its function"
    expected = {
        ("Table.reset", "self.border = True", "pass"): ("none", None),
        ("Table.reset", "self.wide = True", "pass"): ("outward", None),
        ("suffix", 'name.endswith(".txt")', "False"): ("inward", None),
        ("price", "9", "10"): ("none", None),
        ("suffix", "0", "1"): ("inward", same),
        ("suffix", 'name.endswith(".txt")', "True"): ("none", None),
        ("price", ">", ">="): ("none", None),
        ("price", "*", "/"): ("outward", None),
        ("price", "(\n        count * 4\n    )", "None"): ("outward", None),  # it moves the lines below it
        ("notify", "2", "3"): ("outward", None),  # only a mock sees it
        ("lines", "2", "3"): ("outward", None),
        ("halved", "2", "3"): ("outward", None),
        ("stamp", "+", "-"): (None, None),  # the function differs from itself
        ("gross", "20", "21"): (None, None),  # the result is not worked out yet
        ("charge", "11", "12"): ("outward", None),
        ("fill", "5", "6"): (None, None),  # too long to watch to its end
        ("show", "7", "8"): (None, None),  # the built-in function cannot be watched
    }
    found = {(m["function"], m["original"], m["replacement"]): (m["impact"], m["aside"]) for m in ran.report["mutants"]}
    assert {key: found[key] for key in expected} == expected
    assert not any(each["impact"] for each in ran.report["mutants"] if each["status"] != "survived")


def test_a_guard_that_changes_a_result_is_shown_and_comes_before_what_changes_nothing(checkout):
    code = "def label(name, tag):\n    if tag:\n        name += str(tag)\n    return name\n\n"
    code += "def first(tag):\n    if tag:\n        return tag[0]\n\ndef is_bulk(n):\n    return n > 9\n"
    test = "from lib import *\n\ndef test():\n    assert 'x' in label('a', ['x']) and label('a', [])[0] == 'a'\n"
    test += "    assert first([3]) == 3 and is_bulk(11) and is_bulk(1) is False\n"
    checkout.commit({"lib.py": code, "test_lib.py": test})
    ran = checkout.heldout("mutate", report=True)
    forced = {m["function"]: m["aside"] for m in ran.report["mutants"] if m["replacement"] == "True"}
    assert forced == {"label": None, "first": "a defensive test"}
    assert ran.text.index("in label (") < ran.text.index("in is_bulk (")
    assert checkout.heldout("mutate", report=True).report["mutants"] == ran.report["mutants"]  # from the cache
