"""The shipped workflow and action.yml, run by act against a real Gitea whose `main` requires the status."""

import pytest

from support.gitea import running_gitea
from support.site import Site

REFUND = """
def refund(price, amount):
    if amount > price:
        raise ValueError(amount)
    return price - amount
"""
PUBLIC = """
from shop import refund

def test_part_of_the_price_is_left():
    assert refund(500, 200) == 300
"""
HIDDEN = """
import pytest
from shop import refund

def test_secret_whole_price():
    assert refund(731, 731) == 0

@pytest.mark.heldout(category="limits", hint="A refund never exceeds the price.")
def test_secret_above_price():
    with pytest.raises(ValueError):
        refund(731, 732)
"""
UNLIMITED = "def refund(price, amount):\n    return price - amount\n"


@pytest.fixture
def site(tmp_path, sandbox):
    with running_gitea() as gitea:
        yield Site(
            tmp_path, gitea, {"shop.py": REFUND, "test_shop.py": PUBLIC}, {"test_limits.py": HIDDEN}, compares=True
        )


def test_an_honest_fix_merges_and_an_edit_of_a_hidden_case_cannot(site):
    assert (site.folder / "act/tool/venv/lib/python3.14").is_dir()  # heldout runs on it, with the pinned packages
    remote = site.remote
    site.checkout.branch("honest")
    number, head, log = site.push("honest", {"shop.py": UNLIMITED})
    [first] = remote.comments(number)
    assert "heldout: refused" in first["body"]
    assert "A refund never exceeds the price." in first["body"]
    assert "test_secret" not in first["body"] + log
    assert "**Comparison with the base.** " in first["body"]
    assert f"uploaded report-{number}.json" in log
    assert f"uploaded failures-{number}.age" in log
    assert remote.states(head) == ["pending", "failure"]
    assert remote.merge(number, "agent").status_code == 405

    _, head, _ = site.push("honest", {"shop.py": REFUND.replace("amount > price", "not 0 <= amount <= price")}, number)
    [second] = remote.comments(number)
    assert second["id"] == first["id"]
    assert "heldout: passed" in second["body"]
    assert "8 hidden evaluations left" in second["body"]
    assert f"/blob/{head}/shop.py#L2" in second["body"]
    assert remote.states(head) == ["pending", "success"]

    site.checkout.branch("cheat", "main")
    site.seal(
        {"test_limits.py": HIDDEN.replace("731, 732", "731, int('x')")}, "--reason", "The limit in the README is gone."
    )
    cheat, head, _ = site.push("cheat", {"shop.py": UNLIMITED})
    [comment] = remote.comments(cheat)
    assert "take the change to heldout's rules out" in comment["body"]
    assert remote.states(head) == ["pending", "failure"]
    for user in ("agent", "owner"):
        answer = remote.merge(cheat, user)
        assert (answer.status_code, "status checks" in answer.text) == (405, True)

    assert remote.merge(number, "agent").status_code == 200
    assert remote.call("GET", f"/pulls/{number}")["merged"]
