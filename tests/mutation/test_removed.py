"""Code that a change removes, and that no test notices."""

import ast
import textwrap

import pytest

from heldout.git.diff import change_between
from heldout.git.repo import Repo
from heldout.mutation.generate.scope import Scope
from heldout.mutation.removed.finding import Removals
from heldout.mutation.removed.gaps import EditedFile
from heldout.mutation.removed.restoring import Restoration

NOTES = """
import logging
from access import login_required, require_owner

log = logging.getLogger(__name__)


class Store:
    def save(self, note):
        return note


class Checked(Store):
    LIMIT = 9

    def save(self, note):
        if len(note) > self.LIMIT:
            raise ValueError(note)
        return super().save(note)

    def unused(self):
        return self.LIMIT + 1


@login_required
def read(user, notes):
    return notes


def delete(user, notes, key):
    owner = notes[key]["owner"]
    if owner != user:
        return 403
    del notes[key]
    return 200


def rename(user, note, title):
    require_owner(user, note)
    log.info("renaming")
    note["title"] = title
    note["edited"] = True
    return note


def archive(user, note):
    if note["owner"] != user:
        raise PermissionError(user)
    return note


def share(user, note):
    if note["locked"]:
        raise KeyError(user)
    return note


def export(note):
    if not note["title"]:
        raise LookupError(note)
    return note["title"] + "*" * note.get("edited", 0)


def never_run(user, note):
    if user is None:
        raise TypeError(user)
    return note
"""
ACCESS = """
def login_required(view):
    def checked(user, *arguments):
        return view(user, *arguments) if user else 401
    return checked

def require_owner(user, note):
    if note["owner"] != user:
        raise PermissionError(user)
"""
TESTS = """
import notes

NOTE = {"owner": "ann", "locked": False, "title": "a"}

def test_save(): assert notes.Checked().save("a") == "a"
def test_read(): assert notes.read("ann", [1]) == [1]
def test_delete(): assert notes.delete("ann", {1: NOTE}, 1) == 200
def test_rename(): assert notes.rename("ann", dict(NOTE), "b")["title"] == "b"
def test_archive(): assert notes.archive("ann", NOTE)
def test_share(): assert notes.share("ann", NOTE)
def test_export(): assert notes.export(NOTE) == "a"
"""


def edited(text, *pairs):
    for old, new in pairs:
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def between(text, start, end):
    return text[text.index(start) : text.index(end, text.index(start))]


@pytest.fixture
def removals(sample, checkout):
    def run(head, notes=NOTES):
        base = checkout.commit({"notes.py": notes, "access.py": ACCESS, "test_notes.py": TESTS})
        repo = Repo.discover(checkout.path)
        result = sample.mutate(Scope(change=change_between(repo, base, checkout.commit(head)), repo=repo))
        return result, {(each.function, each.kind, each.is_tried): each.code for each in result.detail.removals}

    return run


def test_what_tests_come_by_and_cannot_tell_from_its_absence_is_named(removals):
    head = edited(
        NOTES,
        ("from access import login_required, require_owner\n", ""),
        ("@login_required\n", ""),
        (between(NOTES, "    def save(self, note):\n        if", "\n\n@login"), ""),
        (between(NOTES, "    owner = notes", "    del notes"), ""),
        ('    require_owner(user, note)\n    log.info("renaming")\n', ""),
        ('    note["edited"] = True\n', ""),
        ("    if user is None:\n        raise TypeError(user)\n", ""),
        ('    if not note["title"]:\n        raise LookupError(note)\n', ""),
    )
    asks_for_it = "def test_empty(): assert notes.export({'title': ''}) == ''\n"
    result, found = removals({"notes.py": head, "test_notes.py": TESTS + asks_for_it})
    assert found.keys() == {
        ("Checked.save", "override", True),
        ("read", "decorator", True),
        ("delete", "guard", True),
        ("rename", "guard", True),
        ("rename", "write", True),
    }
    assert found["delete", "guard", True] == "if owner != user:\n    return 403"
    assert result.mutants == ()


def test_a_guard_has_only_moved_if_the_same_tests_reach_it(removals):
    unlocked = 'def unlocked(who, item):\n    if item["locked"]:\n        raise KeyError(who)\n'
    head = edited(
        NOTES,
        ('    if note["owner"] != user:\n        raise PermissionError(user)\n', "    require_owner(user, note)\n"),
        ('    if note["locked"]:\n        raise KeyError(user)\n', ""),
    )
    assert removals({"notes.py": head + unlocked})[1].keys() == {("share", "guard", True)}


def test_a_helper_that_goes_with_its_last_use_comes_back_too(removals):
    head = edited(NOTES, ("login_required, ", ""), ("@login_required\n", ""))
    found = removals({"notes.py": head, "access.py": ACCESS[ACCESS.index("def require") :]})[1]
    assert found.keys() == {("read", "decorator", True)}


def test_what_cannot_be_put_back_is_said_to_be_untried(removals):
    called = "import access\n" + edited(
        NOTES, ("    require_owner(", "    access.require_owner("), (", require_owner", "")
    )
    head = {
        "notes.py": edited(called, ("    access.require_owner(user, note)\n", "")),
        "access.py": ACCESS[: ACCESS.index("def require")],
    }
    assert removals(head, called)[1].keys() == {("rename", "guard", False)}


def found_in(old, new):
    version = EditedFile("a.py", ast.parse(textwrap.dedent(old)), ast.parse(textwrap.dedent(new)))
    found = (Restoration(each, [version]) for each in Removals([version]) if not each.stand_ins)
    return [each for each in found if not each.is_of_a_lost_feature]


def function(*lines, above=""):
    return f"{above}def f(self, user, db):\n" + "".join(f"    {line}\n" for line in lines)


GUARD = ("if not user.active:", "    raise Denied")
LOST = {
    "beside an edit": (function(*GUARD, "return db.get(1)"), function("return db.get(2)"), "guard"),
    "for a log line": (function(*GUARD, "return 1"), function(GUARD[0], "    log.warning('x')", "return 1"), "guard"),
    "one condition": (
        function("if not user.active or user.banned:", "    raise Denied"),
        function("if user.banned:", "    raise Denied"),
        "guard",
    ),
    "around the work": (function("if user.admin:", "    db.drop()"), function("db.drop()"), "guard"),
    "a lock": (function("with self.lock:", "    db.add(user)"), function("db.add(user)"), "guard"),
    "an elif": (
        function("if db:", "    x = 1", "elif user.banned:", "    raise Denied", "return 2"),
        function("if db:", "    x = 1", "return 2"),
        "guard",
    ),
    "a commit": (function("db.add(user)", "db.commit()"), function("db.add(user)"), "write"),
    "a dependency": (
        function("return 1", above="@app.get('/', dependencies=[admin])\n"),
        function("return 1", above="@app.get('/')\n"),
        "guard",
    ),
    "a mixin": ("class V(LoginRequiredMixin, View): x = 1", "class V(View): x = 1", "guard"),
    "a permission": ("class V(View):\n    x = 1\n    permissions = [admin]", "class V(View): x = 1", "override"),
    "with its method": (
        "class V:\n    def f(self):\n        self._check()\n        return 1\n    def _check(self): raise Denied",
        "class V:\n    def f(self):\n        return 1",
        "guard",
    ),
    "for another guard": (
        function("if db.owner != user:", "    raise Denied", "return 1"),
        function("if db.owner is None:", "    raise Denied", "return 1"),
        "guard",
    ),
    "a filter": (function("return [n for n in db if n.owner == user]"), function("return list(db)"), "guard"),
    "a query's filter": (function("return db.filter(owner=user)"), function("return db.all()"), "guard"),
    "a short one renamed": (function(*GUARD, "return db"), function("return db").replace("def f", "def g"), "guard"),
    "with a rename": (
        function(*GUARD, "db.add(user)", "db.commit()", "return user"),
        function("db.add(user)", "db.commit()", "return user").replace("def f", "def g"),
        "guard",
    ),
}
KEPT = {
    "logging": (function("log.info('x')", "print(user)", "return 1"), function("return 1")),
    "a cache": (function("return 1", above="@functools.lru_cache(4)\n"), function("return 1")),
    "an old Python": (function("if sys.version_info < (3, 8):", "    return 0", "return 1"), function("return 1")),
    "a narrowed type": (function("assert user is not None", "return 1"), function("return 1")),
    "renamed variable": (function(*GUARD, "return user"), function(*GUARD, "return user").replace("user", "who")),
    "turned round": (function(*GUARD, "return db"), function("if user.active:", "    return db", "raise Denied")),
    "to a decorator": (function(*GUARD, "return 1"), function("return 1", above="@active_only\n")),
    "to a library": (function("x = db.get(1)", "if not x:", "    raise Denied"), function("x = get_or_404(db, 1)")),
    "to an expression": (function("if not db:", "    return 0", "return 5"), function("return 5 if db else 0")),
    "reordered": (function("db.flush()", "x = 1", *GUARD), function(*GUARD, "x = 1", "db.flush()")),
    "joined conditions": (
        function("if db:", "    if user.banned:", "        raise Denied"),
        function("if db and user.banned:", "    raise Denied"),
    ),
    "joined contexts": (
        function("with db:", "    with self.lock:", "        db.add(1)"),
        function("with db, self.lock:", "    db.add(1)"),
    ),
    "a fast path": (
        function("if user.name == db:", "    return db", "return db.find(user)"),
        function("return db.find(user)"),
    ),
    "written otherwise": (function("setattr(user, 'name', 1)", "return 1"), function("user.name = 1", "return 1")),
    "its variable too": (function("given = {}", "given['a'] = 1", "return 1"), function("return 1")),
    "one of many options": (
        function("return 1", above="@app.option('a', validate=1)\n@app.option('b')\n"),
        function("return 2", above="@app.option('a', validate=1)\n@app.option('b')\n"),
    ),
    "to a hook": (
        function("return 1", above="@login_required\n"),
        "@app.before_request\ndef gate():\n    if not admin():\n        raise Denied\n" + function("return 1"),
    ),
    "to the router": (
        function("return 1", above="@app.get('/', dependencies=[admin])\n"),
        "app = app(dependencies=[admin])\n" + function("return 1", above="@app.get('/')\n"),
    ),
    "to a schema": (
        "class Order: size: int\n" + function("if db.size < 1:", "    raise Denied", "return 1"),
        "class Order: size: int = app.Field(ge=1)\n" + function("return 1"),
    ),
    "a filter reworded": (function("return db.filter(owner=user)"), function("return db.where(db.owner == user)")),
    "with its parameter": (function(*GUARD, "return db"), function("return db").replace("user, ", "")),
}
NAMES = "from x import Denied, LoginRequiredMixin, admin, app, functools, login_required, sys\n"


@pytest.mark.parametrize(("old", "new", "kind"), LOST.values(), ids=LOST)
def test_a_removal_is_found_and_put_back_as_it_was(old, new, kind):
    [found] = found_in(NAMES + old, NAMES + new)
    statements = [
        {ast.unparse(each).partition("\n")[0] for each in ast.walk(ast.parse(text)) if isinstance(each, ast.stmt)}
        for text in (NAMES + old, found.text())
    ]
    assert found.removed.kind == kind
    assert {
        line for line in statements[0] - statements[1] if not line.startswith(("def f", "return db.get(1)"))
    } == set()


@pytest.mark.parametrize(("old", "new"), KEPT.values(), ids=KEPT)
def test_noise_and_rewrites_are_left_alone(old, new):
    assert found_in(NAMES + old, NAMES + new) == []
