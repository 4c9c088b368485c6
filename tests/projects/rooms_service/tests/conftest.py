import pytest
from alembic import command
from alembic.config import Config
from fastapi.testclient import TestClient
from rooms import settings
from rooms.api import app
from rooms.db import SessionLocal, engine
from rooms.models import Room
from sqlalchemy import text


@pytest.fixture(scope="session")
def schema():
    with engine.begin() as c:
        c.execute(text("drop schema public cascade; create schema public"))
    command.upgrade(Config("alembic.ini"), "head")


@pytest.fixture
def session(schema):
    with engine.begin() as c:
        c.execute(text("truncate bookings, rooms restart identity cascade"))
    with SessionLocal() as s:
        yield s


@pytest.fixture
def room(session):
    room = Room(name="Blue", hourly_cents=2000)
    session.add(room)
    session.commit()
    return room


@pytest.fixture
def client(session):
    return TestClient(app, headers={"X-Api-Key": settings.API_KEY})
