"""Survivors that the run or the diff shows to be of little interest, and those that change an answer."""

from support.services import FRAMEWORKS

BASE = """
def send(text, retries=0, urgent=False):
    return text

def notify(text):
    return send(text, retries=3)
"""
CHANGED = """
def send(text, retries=0, urgent=False):
    return text

def notify(text):
    try:
        return send(text, retries=3, urgent=True)
    except OSError:
        return text
"""
LINES = """\
    total = count * 4
    is_bulk = count > 9
    return dict(total=total, is_bulk=is_bulk)"""
API = """
from flask import Flask, request

app = Flask(__name__)

@app.get("/price")
def price():
    count = request.args.get("n", type=int)
    return {"total": count, "is_bulk": False}
"""


def test_an_untouched_argument_and_a_handler_that_never_runs_are_set_aside(checkout):
    checkout.commit({"lib.py": BASE, "test_lib.py": "import lib\n\ndef test():\n    assert lib.notify('a') == 'a'\n"})
    checkout.branch()
    checkout.commit({"lib.py": CHANGED.replace("    try:", "    text = text.strip()\n    try:")})
    report = checkout.heldout("mutate", "--base", "main", report=True).report
    asides = {each["original"].strip(", "): each["aside"] for each in report["mutants"] if each["status"] == "survived"}
    assert (asides["3"], asides["retries=3"]) == ("an argument that the change did not touch",) * 2
    assert (asides["OSError"], asides["urgent=True"]) == ("a handler that no test enters", None)
    [[unrun]] = [area["unrun"] for area in report["weak_areas"]]
    assert unrun["source"] == "return text"


def test_rows_of_a_long_table_are_set_aside_and_an_import_for_another_platform_asks_for_no_test(checkout):
    table = dict.fromkeys("abcdefgh", "z")
    code = f"import sys\nif sys.platform == 'win32':\n    import msvcrt\nLONG = {table}\n"
    checkout.commit({"lib.py": code + "SHORT = ['i', 'j']\n", "test_lib.py": "def test():\n    import lib\n"})
    report = checkout.heldout("mutate", report=True).report
    garbled = {each["original"]: each["aside"] for each in report["mutants"] if "XX" in each["replacement"]}
    assert (garbled["'a'"], garbled["'z'"], garbled["'i'"]) == (*["a row of a long table of words"] * 2, None)
    assert [(area["uncovered_lines"], area["other_platform"]) for area in report["weak_areas"]] == [
        ([], False),
        ([3], True),
    ]


def test_a_survivor_says_what_it_does_to_an_answer_that_no_test_checks(checkout, make_environment, sandbox):
    test = (
        "from api import app\n\ndef test():\n    assert app.test_client().get('/price?n=2').json['is_bulk'] is False\n"
    )
    checkout.commit({"api.py": API, "test_api.py": test})
    checkout.branch()
    checkout.commit({"api.py": API.replace('    return {"total": count, "is_bulk": False}', LINES)})
    python = make_environment("pytest", *FRAMEWORKS) / "bin/python"
    report = checkout.heldout("check", "--base", "main", "--python", python, report=True).report
    effects = {each["replacement"]: each["effect"] for each in report["mutants"] if each["effect"] is not None}
    assert (effects["/"], effects[">="]) == ("GET /price, with no credentials: was total = 8, now total = 0.5", "")
