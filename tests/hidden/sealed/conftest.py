import pytest

from support.maintainer import Maintainer
from support.repos import Checkout
from support.sets import KEY


@pytest.fixture
def checkout(tmp_path):
    """No project code runs in these tests, so they need no environment."""
    return Checkout(tmp_path / "repo")


@pytest.fixture
def hidden(checkout, monkeypatch, capsys):
    checkout.env["HELDOUT_KEY"] = KEY.secret
    return Maintainer(checkout, monkeypatch, capsys)
