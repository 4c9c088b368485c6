import faulthandler

import lib
import pytest


@pytest.fixture(scope="session")
def seeded():
    faulthandler._stock = lib.first_stock()


def test_it_is_seeded(seeded):
    assert hasattr(faulthandler, "_stock")


def test_stock():
    assert faulthandler._stock == 5
