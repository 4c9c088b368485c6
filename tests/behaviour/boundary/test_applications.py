"""Small applications whose tests stay green, each with a few things wrong."""


def said(found):
    return {name: f"{each['call']}: {each['base']} -> {each['head']}" for name, each in found.items()}


FASTAPI = {
    "app.py": """
import time, uuid
from fastapi import Depends, FastAPI, Header, HTTPException
from pydantic import BaseModel, Field
from sqlalchemy import create_engine, text
from sqlalchemy.pool import StaticPool

app, TOKENS = FastAPI(), {}
engine = create_engine("sqlite://", poolclass=StaticPool, connect_args={"check_same_thread": False})

class Parcel(BaseModel):
    grams: int = Field(le=2000)

def caller(authorization: str = Header("")):
    if authorization not in TOKENS:
        raise HTTPException(401)
    return TOKENS[authorization]

def staff(user=Depends(caller)):
    if user != "boss":
        raise HTTPException(403)

@app.post("/parcels")
def send(parcel: Parcel, user=Depends(caller)):
    row = {"id": str(uuid.uuid4()), "sender": user, "weight": parcel.grams}
    with engine.begin() as db:
        db.execute(text("insert into parcels (id, sender, weight) values (:id, :sender, :weight)"), row)
    return {"id": row["id"], "at": time.time(), "price": 5}

@app.get("/parcels")
def mine(user=Depends(caller)):
    with engine.begin() as db:
        return list(db.scalars(text("select id from parcels where sender = :user"), {"user": user}))

@app.get("/takings", dependencies=[Depends(staff)])
def takings():
    return {"cents": 500}
""",
    "test_app.py": """
import asyncio, secrets
import httpx, pytest
from fastapi.testclient import TestClient
from app import TOKENS, app, engine

def login(name):
    TOKENS[token := "Bearer " + secrets.token_hex()] = name
    return {"Authorization": token}

@pytest.fixture
def clerk_headers():
    return login("clerk")

@pytest.fixture
def client():
    with engine.begin() as db:
        db.exec_driver_sql("drop table if exists parcels")
        db.exec_driver_sql("create table parcels (id, sender, weight)")
    return TestClient(app)

def test_send(client):
    ann = login("ann")
    assert client.post("/parcels", json={"grams": 10}, headers=ann).status_code == 200
    assert len(client.get("/parcels", headers=ann).json()) == 1

def test_takings():
    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://app") as client:
            return await client.get("/takings", headers=login("boss"))
    assert asyncio.run(ask()).status_code == 200
""",
}


def test_fastapi_with_a_weaker_dependency_a_lost_filter_and_a_moved_limit(compared):
    # A fixture that another test sends as headers is a user, whatever its name.
    tests = FASTAPI["test_app.py"].replace("clerk_headers", "cy")
    tests += 'def test_other(client, cy):\n    assert client.get("/parcels", headers=cy).json() == []\n'
    found = compared(
        FASTAPI | {"test_app.py": tests},
        ("app.py", "[Depends(staff)]", "[Depends(caller)]"),
        ("app.py", " where sender = :user", ""),
        ("app.py", "le=2000", "le=2001"),
    )
    assert said(found) == {
        "takings": "GET /takings, as cy: 403 -> 200",
        "mine": "GET /parcels, as cy: 0 items -> 1 item, with no filter by sender",
        "send": "POST /parcels with grams=2001, as ann: 422 -> 200",
    }
    assert (found["takings"]["kind"], found["takings"]["test"]) == ("grants", "test_app.py::test_takings")
    assert compared.comment.index("GET /takings, as cy: was 403, now 200") < compared.comment.index("/parcels")
    assert compared.passing(found["send"]["test_of_base"], found["send"]["test_of_head"]) == {"main": [0], "pr": [1]}


def test_noise_and_a_query_in_other_words_are_no_difference_and_a_test_explains_only_its_own_field(compared):
    asks = '    assert client.post("/parcels", json={"grams": 1}, headers=ann).json()["currency"] == "EUR"\n'
    compared(
        FASTAPI,
        (
            "app.py",
            "select id from parcels where sender = :user",
            "SELECT p.id, p.weight FROM parcels p WHERE :user = p.sender",
        ),
        ("app.py", '"price": 5}', '"price": 5, "currency": "EUR"}'),
        ("app.py", '{"cents": 500}', '{"cents": 500, "currency": "EUR", "token": "".join(TOKENS)}'),
        ("test_app.py", "\ndef test_takings", asks + "\ndef test_takings"),
    )
    assert {(each["function"], each["head"], each["explained"]) for each in compared.report["differences"]} == {
        ("takings", "token = '[secret]'", False),
        ("takings", "currency = 'EUR'", True),
        ("send", "currency = 'EUR'", True),
    }
    assert "Bearer " not in compared.comment.replace("'Bearer ' +", "")
    assert all(each["inputs"] for each in compared.report["comparison"]["functions"])


ACCOUNTS = {
    "app.py": """
import base64, json, time
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()

class Account(BaseModel):
    name: str
    is_admin: bool = False

class SignUp(BaseModel):
    name: str

@app.post("/accounts")
def sign_up(new: SignUp):
    return Account(**new.model_dump())

@app.post("/login")
def login():
    claims = json.dumps({"exp": time.time() + 3600}).encode()
    return {"token": "eyJhbGci." + base64.urlsafe_b64encode(claims).decode().strip("=") + ".c2ln"}

@app.get("/cards/{number}")
def card(number: int):
    return {"is_shown": number == 1}
""",
    "test_app.py": """
from fastapi.testclient import TestClient
from app import app

def test_all():
    client = TestClient(app)
    assert client.post("/accounts", json={"name": "ann"}).json()["name"] == "ann"
    assert client.post("/login").json()["token"]
    assert client.get("/cards/1").json()["is_shown"]
""",
}


def test_a_flag_that_can_now_be_set_a_shorter_login_and_a_neighbours_id(compared):
    found = compared(
        ACCOUNTS,
        ("app.py", "SignUp(BaseModel)", "SignUp(Account)"),
        ("app.py", "3600", "600"),
        ("app.py", "number == 1", "number > 0"),
    )
    assert said(found) == {
        "sign_up": "POST /accounts with is_admin=True, with no credentials: is_admin = False -> is_admin = True",
        "login": "POST /login, with no credentials: token.minutes_valid = 60 -> token.minutes_valid = 10",
        "card": "GET /cards/{id} with id='2', with no credentials: is_shown = False -> is_shown = True",
    }


RENAMES = {
    "app.py": """
from fastapi import FastAPI, HTTPException

app, NAMES = FastAPI(), {}

@app.put("/name")
def rename(user: str, name: str):
    if NAMES.get(name, user) != user:
        raise HTTPException(409)
    NAMES[name] = user

@app.get("/names")
def names(limit: int = 100):
    return {"count": len(NAMES), "names": list(NAMES)[:limit]}
""",
    "test_app.py": """
from fastapi.testclient import TestClient
from app import NAMES, app

def test_all():
    NAMES.clear()
    assert TestClient(app).put("/name", params={"user": "ann", "name": "Ann"}).status_code == 200
    assert TestClient(app).get("/names").json()["count"] == 1
""",
}


def test_a_write_is_sent_twice_and_a_routes_own_parameters_are_tried(compared):
    found = compared(
        RENAMES,
        ("app.py", "NAMES.get(name, user) != user", "name in NAMES"),
        ("app.py", "len(NAMES)", "len(list(NAMES)[:limit])"),
    )
    assert said(found) == {
        "rename": "PUT /name a second time, with no credentials: 200 -> 409",
        "names": "GET /names with ?limit='0', with no credentials: count = 1 -> count = 0",
    }


DJANGO = {
    "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = settings\npythonpath = .\n",
    "settings.py": """
SECRET_KEY, ROOT_URLCONF, LOGIN_URL = "x", "views", "/login/"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
]
""",
    "views.py": """
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from rest_framework import permissions, response, views

@login_required
def rename(request, pk):
    if pk != request.user.pk:
        return HttpResponse(status=403)
    User.objects.filter(pk=pk).update(first_name=request.POST["name"])
    return redirect("/")

@login_required
def news(request):
    return HttpResponse("<p>Nothing new</p>")

class Staff(views.APIView):
    permission_classes = [permissions.IsAdminUser]

    def get(self, request):
        return response.Response({"staff": 1})

urlpatterns = [path("people/<int:pk>/", rename), path("news/", news), path("staff/", Staff.as_view())]
""",
    "test_views.py": """
from django.contrib.auth.models import User
from django.test import TestCase
from rest_framework.test import APIClient

class ViewsTest(TestCase):
    def setUp(self):
        self.ann = User.objects.create_user("ann", password="opensesame", is_staff=True)
        User.objects.create_user("bob")

    def test_rename(self):
        self.client.login(username="ann", password="opensesame")
        assert self.client.post(f"/people/{self.ann.pk}/", {"name": "Ann"}).status_code == 302

    async def test_news(self):
        await self.async_client.aforce_login(self.ann)
        assert (await self.async_client.get("/news/")).status_code == 200

    def test_staff(self):
        client = APIClient()
        client.force_authenticate(self.ann)
        assert client.get("/staff/").status_code == 200
""",
}


def test_django_with_three_ways_in_and_no_password_shown(compared):
    found = compared(
        DJANGO,
        ("views.py", "pk != request.user.pk", "not request.user.pk"),
        ("views.py", "@login_required\ndef news", "def news"),
        ("views.py", "IsAdminUser", "IsAuthenticated"),
    )
    assert said(found) == {
        "rename": "POST /people/{id}/, as bob: 403 -> 302 to /",
        "news": "GET /news/, with no credentials: 302 to /login/ -> 200",
        "Staff": "GET /staff/, as bob: 403 -> 200",
    }
    assert "force_login(user)" in found["rename"]["test_of_base"]
    assert "opensesame" not in compared.comment + str(compared.report)


FLASK = {
    "blog.py": """
import sqlite3
from flask import Flask, abort, request, session

app = Flask(__name__)
app.secret_key = "x"

def database():
    return sqlite3.connect(app.config["DATABASE"], timeout=0)

@app.post("/posts")
def write():
    db = database()
    db.execute("insert into posts (author, title) values (?, ?)", (session["user_id"], request.form["title"].strip()))
    db.commit()
    return "", 201

@app.get("/posts/<int:id>")
def read(id):
    author, title = database().execute("select author, title from posts where rowid = ?", (id,)).fetchone()
    if author != session.get("user_id"):
        abort(403)
    return title

@app.post("/purge")
def purge():
    db = database()
    db.execute("delete from posts")
    db.commit()  # purged
    return ""
""",
    "test_blog.py": """
import pytest
from blog import app, database

@pytest.fixture
def client(tmp_path):
    app.config["DATABASE"] = tmp_path / "db"
    database().execute("create table posts (author, title)")
    client = app.test_client()
    with client.session_transaction() as session:
        session["user_id"] = 1
    return client

def test_write(client):
    assert client.post("/posts", data={"title": "tea"}).status_code == 201

def test_read(client):
    with database() as db:
        db.execute("insert into posts values (1, 'tea')")
    assert client.get("/posts/1").text == "tea"

def test_purge(client):
    assert client.post("/purge").status_code == 200
""",
}


def test_flask_with_another_user_let_in_another_value_written_and_a_lost_commit(compared):
    found = compared(
        FLASK,
        ("blog.py", 'author != session.get("user_id")', 'not session.get("user_id")'),
        ("blog.py", ".strip()", ""),
        ("blog.py", "    db.commit()  # purged\n", ""),
    )
    assert said(found) == {
        "read": "GET /posts/{id}, as user 2: 403 -> 200",
        "purge": "POST /purge, as the test's user: a write to posts that is committed -> one that is not",
        "write": "POST /posts with title=' tea ', as the test's user: "
        "a write of posts.title = 'tea' -> a write of posts.title = ' tea '",
    }
    assert compared.passing(found["read"]["test_of_base"], found["read"]["test_of_head"]) == {"main": [0], "pr": [1]}


TOOL = {
    "tool.py": """
import os, random
import click

@click.command()
@click.argument("cents", type=int)
def total(cents):
    click.echo(f"Run {random.getrandbits(60)} by {os.getpid()}: total {cents / 100:.2f}")

def notify(mailer, name):
    mailer.send(to=name.lower(), subject="Hello")

def save(folder, words, style="plain"):
    (folder / "out").write_text(words)
    return words.upper() if style == "loud" else words
""",
    "test_tool.py": """
from unittest.mock import Mock
from click.testing import CliRunner
import tool

def test_total():
    assert CliRunner().invoke(tool.total, ["449"]).exit_code == 0

def test_notify():
    mailer = Mock()
    tool.notify(mailer, "Ann")
    assert mailer.send.called

def test_save(tmp_path):
    assert tool.save(tmp_path, "hi") == "hi"
""",
}


def test_a_command_a_mock_and_a_function_that_does_io(compared):
    found = compared(
        TOOL,
        ("tool.py", "cents / 100", "cents // 100"),
        ("tool.py", "name.lower()", "name"),
        ("tool.py", '"loud"', '"shout"'),
    )
    assert found.keys() == {"total", "notify", "save"}
    assert (found["total"]["base"][-11:], found["total"]["head"][-11:]) == ("total 4.49'", "total 4.00'")
    assert said(found)["notify"].endswith("mock.send(to) = 'ann' -> mock.send(to) = 'Ann'")
    assert said(found)["save"] == "save(folder, words='hi', style='loud'): 'HI' -> 'hi'"
    pins = [found[name][key] for name in ("notify", "save") for key in ("test_of_base", "test_of_head")]
    assert compared.passing(*pins) == {"main": [0, 2], "pr": [1, 3]}


SHELVES = {
    "shelves.py": """
class Place:
    def __init__(self, file):
        self.file = file

    def size(self):
        return len(self.file.read_text())

    def label(self):
        return "unnamed"

class Shelf(Place):
    name = "unnamed"

class Floor(Place):
    pass
""",
    "test_shelves.py": """
from shelves import Floor, Shelf

def test_shelf(tmp_path):
    assert Shelf(tmp_path).label() == "unnamed"

def test_floor(tmp_path):
    (tmp_path / "a").write_text("box")
    assert Floor(tmp_path / "a").size() == 3
""",
}


def test_a_changed_method_is_called_on_each_class_that_inherits_it(compared):
    found = compared(SHELVES, ("shelves.py", 'return "unnamed"', "return self.name"))
    assert said(found) == {"Place.label": "Floor.label(): 'unnamed' -> raises AttributeError"}


def test_outside_the_sandbox_a_test_is_varied_unless_it_has_met_a_server(compared, without_bubblewrap):
    connects = """
import socket
from fastapi.testclient import TestClient
from app import app
from test_app import client, login

def test_send(client):
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()
    assert client.post("/parcels", json={"grams": 10}, headers=login("ann")).status_code == 200
"""
    tests = {"test_app.py": FASTAPI["test_app.py"].replace("def test_send", "def send"), "test_server.py": connects}
    edits = ("app.py", ", dependencies=[Depends(staff)]", ""), ("app.py", "le=2000", "le=2001")
    assert list(compared(FASTAPI | tests, *edits, env=without_bubblewrap)) == ["takings"]


def test_a_renamed_option_is_one_difference_however_many_functions_it_led_to(compared):
    tool = """
import click

def shout(word, loud):
    return word.upper() if loud else word

@click.command()
@click.option("--loud", is_flag=True)
@click.option("--word", default="hi")
def say(loud, word):
    click.echo(shout(word, loud))
"""
    tests = """
from click.testing import CliRunner
import tool

def test_loud():
    assert CliRunner().invoke(tool.say, ["--loud"]).output == "HI\\n"

def test_word():
    assert CliRunner().invoke(tool.say, ["--word", "a", "--loud"]).output == "A\\n"
"""
    compared({"tool.py": tool, "test_tool.py": tests}, ("tool.py", tool, tool.replace("loud", "big")))
    assert [each["call"] for each in compared.report["differences"] if each["head"] == "exit code 2"] == ["say --loud"]


def test_an_edited_test_does_not_explain_the_status_of_a_request_that_only_its_fixture_makes(compared):
    app = """
from flask import Flask

app = Flask(__name__)

@app.post("/users")
def join():
    return "joined", 201

@app.post("/notes")
def note():
    return "noted", 201
"""
    tests = """
import pytest
from app import app

@pytest.fixture
def client():
    app.test_client().post("/users")
    return app.test_client()

def test_note(client):
    assert client.post("/notes").status_code == 201
"""
    edits = ("app.py", app, app.replace("201", "200")), ("test_app.py", "201", "200")
    compared({"app.py": app, "test_app.py": tests}, *edits)
    requests = {each["function"]: each["explained"] for each in compared.report["differences"] if each["test"]}
    assert requests == {"join": False, "note": True}, compared.report["differences"]
