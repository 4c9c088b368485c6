"""`heldout hidden draft` on small applications, and what its cases then refuse."""

import re

import pytest
import yaml

from heldout.behaviour.boundary.traces import Boundary
from heldout.behaviour.draft.boundary.expectations import Expecting, Seen
from heldout.hidden.cases.values import ValueLoader
from support.services import FRAMEWORKS

API = """
from fastapi import Depends, FastAPI, Header, HTTPException
from pydantic import BaseModel, Field
import datetime, uuid

app, notes = FastAPI(), {}

class New(BaseModel):
    text: str = Field(max_length=40)

def caller(authorization: str = Header("")):
    if not authorization:
        raise HTTPException(401)
    return authorization

@app.post("/notes")
def create(new: New, user=Depends(caller)):
    note = {"id": uuid.uuid4().hex, "text": new.text, "day": str(datetime.date.today()), "pinned": False}
    notes[note["id"]] = user, note
    return note

@app.get("/notes/{id}")
def read(id: str, user=Depends(caller)):
    if id not in notes or notes[id][0] != user:
        raise HTTPException(404)
    return notes[id][1]

@app.get("/health")
def health():
    return "ok"
"""
API_CONFTEST = """
import pytest
from fastapi.testclient import TestClient
from api import app

@pytest.fixture(scope="session")
def client():
    return TestClient(app)
"""
API_TESTS = """
def login(name):
    return {"Authorization": name}

def test_read(client):
    ann = login("ann")
    made = client.post("/notes", json={"text": "Buy tea"}, headers=ann).json()
    assert client.get(f"/notes/{made['id']}", headers=ann).status_code == 200
"""
SITE = {
    "manage.py": "import os\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'board.settings')\n",
    "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = board.settings\n",
    "board/__init__.py": "",
    "board/settings.py": """
        SECRET_KEY, ROOT_URLCONF, DEFAULT_AUTO_FIELD = "x", "board.views", "django.db.models.AutoField"
        INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions", "board"]
        MIDDLEWARE = [
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3"}}
        MIGRATION_MODULES = dict.fromkeys(["auth", "contenttypes", "sessions"])
    """,
    "board/models.py": """
        from django.db import models

        class Card(models.Model):
            owner = models.ForeignKey("auth.User", models.CASCADE)
            title = models.CharField(max_length=20)
    """,
    "board/views.py": """
from django.contrib.auth.decorators import login_required
from django.shortcuts import redirect
from django.urls import path
from board.models import Card

@login_required
def rename(request):
    Card.objects.filter(owner=request.user).update(title=request.POST["title"])
    return redirect("/done/")

urlpatterns = [path("rename/", rename)]
""",
    "tests/__init__.py": "",
    "tests/base.py": """
        from django.contrib.auth.models import User
        from django.test import TestCase

        class Base(TestCase):
            def setUp(self):
                self.ann, self.bob = (User.objects.create(username=name) for name in ("ann", "bob"))
    """,
    "tests/test_cards.py": """
        from board.models import Card
        from .base import Base

        class Renaming(Base):
            def rename(self, title):
                return self.client.post("/rename/", {"title": title})

            def test_it(self):
                Card.objects.create(owner=self.ann, title="Old")
                self.client.force_login(self.ann)
                self.assertEqual(self.rename("New").status_code, 302)
    """,
}
TOOL = """
import click

@click.command()
@click.argument("name")
@click.option("--shout", is_flag=True)
def greet(name, shout):
    click.echo(f"Hello, {name.upper() if shout else name}")
"""


@pytest.fixture
def heldout(checkout, make_environment, sandbox):
    python = make_environment("pytest", *FRAMEWORKS) / "bin/python"
    return lambda command, *more: checkout.heldout("hidden", command, "../cases", "--python", python, *more)


def drafted(checkout):
    return {file.name: file.read_text() for file in (checkout.path.parent / "cases").glob("*draft*")}


def failing(ran):
    return re.findall(r"(?m)^FAILED \S+::(?:test_)?(.*)", ran.out)


def test_an_api_gets_data_cases_that_refuse_its_bugs_and_not_a_new_field(checkout, heldout):
    checkout.commit({"api.py": API, "tests/conftest.py": API_CONFTEST, "tests/test_api.py": API_TESTS})
    ran = heldout("draft", "--cases", 7, "--budget", 3000)
    assert ran.code == 0, ran.text
    assert "no passing test was seen to ask for them:\n  GET /health" in ran.out
    [(name, text)] = drafted(checkout).items()
    cases = yaml.load(text, ValueLoader)["cases"]
    assert (name, {case["category"] for case in cases}) == ("draft_notes.yml", {"POST /notes", "GET /notes/{id}"})
    assert all(case["hint"] and case["regression"] for case in cases)
    assert not re.search(r"Buy tea|\bday\b", text)

    checkout.write(
        {"api.py": API.replace('"pinned": False', '"pinned": False, "new": 1').replace("(404)", "(404, 'No')")}
    )
    assert heldout("run").code == 0
    checkout.write({"api.py": API.replace(" or notes[id][0] != user", "").replace("=40", "=41")})
    assert sorted(failing(heldout("run"))) == ["get notes id", "post notes refuses bad input"]


def test_django_cases_bring_their_set_up_and_see_the_rows(checkout, heldout):
    checkout.commit(SITE)
    ran = heldout("draft", "--cases", 2, "--budget", 3000)
    assert ran.code == 0, ran.text
    settings = re.search(r"Add to .heldout.yml:\n((    .*\n)+)", ran.out)[1]
    assert yaml.safe_load(settings) == {
        "environment": {"variables": {"DJANGO_SETTINGS_MODULE": "board.settings"}},
        "hidden": {"plugins": ["pytest-django"]},
    }
    [text] = drafted(checkout).values()
    assert "class Base(TestCase)" in text

    views = SITE["board/views.py"]
    checkout.write({".heldout.yml": settings, "tests/base.py": "raise RuntimeError"})
    assert heldout("run").code == 0
    checkout.write(
        {"board/views.py": views.replace("filter(owner=request.user)", "all()").replace("@login_required", "")}
    )
    assert failing(heldout("run")) == ["post_rename", "post_rename_refuses_others"]
    checkout.write({"board/views.py": views.replace('request.POST["title"]', '"New"')})
    assert failing(heldout("run")) == ["post_rename"]


def test_a_command_is_tried_with_its_flags(checkout, heldout):
    test = """
        from click.testing import CliRunner
        from tool import greet

        def test_it():
            CliRunner().invoke(greet, ['Ann'])
    """
    checkout.commit({"tool.py": TOOL, "tests/test_tool.py": test})
    assert heldout("draft", "--cases", 2, "--budget", 3000).code == 0
    assert "Ann" not in drafted(checkout)["draft_greet.yml"]
    checkout.write({"tool.py": TOOL.replace("upper", "lower")})
    assert failing(heldout("run")) == ["greet with shout"]


def test_drafting_nothing_is_an_error_that_says_why(checkout, sandbox):
    checkout.commit(
        {"shop.py": "def save(path):\n    open(path, 'w').write('x' * 2)\n", "test_it.py": "def test_it(): pass"}
    )
    ran = checkout.heldout("hidden", "draft", "../cases")
    assert (ran.code, (checkout.path.parent / "cases").exists()) == (3, False)
    assert re.search(r"No case was drafted\.\n.*That takes a public call", ran.text)


@pytest.mark.parametrize(
    ("bodies", "is_ordered", "expected"),
    [
        ([{"a": 1, "b": 2}, {"a": 1, "b": 3}], True, ["assert r.json() == Has({'a': 1})"]),
        ([{"id": 1, "message": "Done", "token": "t", "at": "10:30", "third": 1 / 3}] * 2, True, []),
        ([[1, 2]] * 2, True, ["assert r.json() == [1, 2]"]),
        ([[1, 2]] * 2, False, ["assert len(r.json()) == 2", "assert 1 in r.json()", "assert 2 in r.json()"]),
        ([[1], [1, 2]], True, []),
    ],
)
def test_only_what_a_rewrite_must_keep_is_expected(bodies, is_ordered, expected):
    runs = [Seen(status=200, json=each) for each in bodies]
    assert list(Expecting(runs, "r", Boundary.REQUEST, "json()", True, is_ordered, ()).content()) == expected
