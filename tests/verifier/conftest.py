import pytest

from support.fake_model import FakeModel


@pytest.fixture
def model():
    with FakeModel() as server:
        yield server
