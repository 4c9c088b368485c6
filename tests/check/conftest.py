import pytest

from support.sets import seal
from support.shop import CASES, PROJECT


@pytest.fixture
def pull(checkout, sandbox):
    """Commits a project and its hidden cases on `main`, then `change` on a branch."""

    def make(change, cases=CASES, base=None):
        checkout.write({path: text for path, text in {**PROJECT, **(base or {})}.items() if text is not None})
        if cases is not None:
            seal(checkout, cases)
        checkout.commit()
        checkout.branch()
        checkout.commit(change)
        return checkout

    return make
