"""The shipped workflow and action.yml, run by act against a real Gitea whose `main` requires the status."""

import subprocess
import sys

import pytest

from support.act import TOP, Act
from support.gitea import running_gitea
from support.repos import Checkout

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


class Site:
    """A protected repository with a hidden set, where `agent` opens pull requests and `bot` is the action."""

    def __init__(self, folder, gitea):
        self.folder, self.gitea = folder, gitea
        self.remote = gitea.repository("shop", ["agent", "bot"])
        self.checkout = Checkout(folder / "shop")
        self.checkout.env = {"HELDOUT_KEY_FILE": str(folder / "key")}
        # Under act there is no network, so the project carries its own copy of pytest.
        wheels = ["download", "--quiet", "--dest", self.checkout.path / "wheels", "pytest"]
        subprocess.run([sys.executable, "-m", "pip", *wheels], check=True)
        self.checkout.commit({"shop.py": REFUND, "test_shop.py": PUBLIC})
        assert (
            self.checkout.heldout("hidden", "init", "--key-file", folder / "key", env={"HELDOUT_KEY_FILE": ""}).code
            == 0
        )
        self.seal(HIDDEN)
        self.checkout.commit()
        self.remote.push(self.checkout, "main")
        self.remote.require_status()
        workflow = (TOP / "templates/workflows/heldout.yml").read_text()
        install = f"uv pip install --no-index --find-links wheels pytest\n          python: {sys.executable}"
        self.act = Act(folder / "act", workflow.replace("pip install -e . pytest", install))

    def seal(self, cases, *options):
        (self.folder / "cases").mkdir(exist_ok=True)
        (self.folder / "cases/test_limits.py").write_text(cases)
        sealed = self.checkout.heldout("hidden", "seal", self.folder / "cases", *options)
        assert sealed.code == 0, sealed.text

    def push(self, branch, files, number=None):
        """Commit, push, open a pull request unless there is one, and run the workflow that this sets off."""
        self.checkout.commit(files)
        head = self.remote.push(self.checkout, branch, "agent")
        number = number or self.remote.open_pull(branch, "agent")
        self.remote.pull_at(number, head)
        ran = self.act.run(
            "workflow_run",
            {"workflow_run": {"event": "pull_request", "head_sha": head, "actor": {"login": "agent"}}},
            server_url=self.gitea.url,
            api_url=self.gitea.api_url,
            repository=self.remote.name,
            secrets={"GITHUB_TOKEN": self.gitea.tokens["bot"], "HELDOUT_KEY": (self.folder / "key").read_text()},
        )
        assert ran.code == 0, ran.log
        return number, head, ran.log


@pytest.fixture
def site(tmp_path, sandbox):
    with running_gitea() as gitea:
        yield Site(tmp_path, gitea)


def test_an_honest_fix_merges_and_an_edit_of_a_hidden_case_cannot(site):
    remote = site.remote
    site.checkout.branch("honest")
    number, head, log = site.push("honest", {"shop.py": UNLIMITED})
    [first] = remote.comments(number)
    assert "heldout: refused" in first["body"]
    assert "A refund never exceeds the price." in first["body"]
    assert "test_secret" not in first["body"] + log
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
    site.seal(HIDDEN.replace("731, 732", "731, int('x')"), "--reason", "The limit in the README is gone.")
    cheat, head, _ = site.push("cheat", {"shop.py": UNLIMITED})
    [comment] = remote.comments(cheat)
    assert "take the change to heldout's rules out" in comment["body"]
    assert remote.states(head) == ["pending", "failure"]
    for user in ("agent", "owner"):
        answer = remote.merge(cheat, user)
        assert (answer.status_code, "status checks" in answer.text) == (405, True)

    assert remote.merge(number, "agent").status_code == 200
    assert remote.call("GET", f"/pulls/{number}")["merged"]
