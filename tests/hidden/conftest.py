import pytest

from support.maintainer import Maintainer
from support.sets import KEY


@pytest.fixture
def hidden(checkout, sandbox, monkeypatch, capsys):
    checkout.env["HELDOUT_KEY"] = KEY.secret
    for name, value in checkout.env.items():
        monkeypatch.setenv(name, value)
    return Maintainer(checkout, monkeypatch, capsys)
