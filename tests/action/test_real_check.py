"""`heldout action` with nothing standing in but GitHub."""

import re
import sys
import sysconfig
from pathlib import Path

from support.rendering import Page
from support.repos import Checkout, pin
from support.sets import KEY
from support.shop import without_comparison

HOSTILE = "@octocat [a](www.example.com) <img src=x> ##[error] #1\n::error::x"
SHOP = "def label(price):\n    return price\n"
PUBLIC = "from shop import label\n\n\ndef test_label():\n    label(1)\n"
HIDDEN = {"test_label.py": "from shop import label\n\n\ndef test_secret_label():\n    assert label(731) == 731\n"}


def run(site, pull, **env):
    event = {"action": "opened", "pull_request": {"head": {"sha": pull.head}}}
    env = {
        **site.environment("pull_request", event),
        "CI": "true",
        "PATH": f"{sysconfig.get_path('scripts')}:/usr/local/bin:/usr/bin:/bin",
        "HELDOUT_ACTION_INSTALL": "UV_COMPILE_BYTECODE=0 uv pip install pytest && python -m pytest --help",
        "HELDOUT_ACTION_PYTHON": sys.executable,
        "HELDOUT_ACTION_REPEAT_BUDGET": "0",
        **env,
    }
    return site.checkout.heldout("action", env=env)


def test_a_hostile_change_of_5000_files_gets_one_harmless_comment_and_a_true_status(empty_site, sandbox):
    site = empty_site.start(without_comparison({"shop.py": SHOP, "test_shop.py": PUBLIC}), HIDDEN)
    hostile_source = f"def label(price):\n    return price + len({HOSTILE + '```'!r})\n"
    filler = {f"data/{number}.txt": b"x" for number in range(4998)}
    pull = site.open({**filler, "shop.py": hostile_source, f"{HOSTILE}.py": "def f(a):\n    return a > 1\n"})
    ran = run(site, pull)
    assert (ran.code, site.fake.states(pull.head)) == (1, ["pending", "failure"]), ran.text

    own = "https://github.example/o/r"  # Markdown makes no link of a file: address
    pages = [Page(comment["body"].replace(site.url, own)) for comment in (*pull.comments, *pull.line_comments)]
    assert len(pull.comments) == len(pull.line_comments) == 1
    assert "@octocat" in pages[0].text
    for page in pages:
        assert (page.live_words, "img" in page.tags) == ([], False)
        assert all(link.startswith(own) for link in page.links)
    assert not re.search(r"^\s*::|##\[", ran.text, re.MULTILINE)

    reports = Path(re.search("reports=(.*)", (site.folder / "outputs").read_text())[1])
    published = [*reports.iterdir(), site.folder / "summary", site.folder / "outputs"]
    everything = b"".join(file.read_bytes() for file in published) + (ran.text + site.comment(pull)).encode()
    assert not any(secret.encode() in everything for secret in ("test_secret", KEY.secret, "dummy-token"))
    assert "test_secret_label" in site.checkout.heldout("hidden", "explain", reports / "failures-1.age").out


def test_with_no_key_mutants_are_reported_and_the_status_says_that_hidden_cases_did_not_run(empty_site, sandbox):
    site = empty_site.start(without_comparison({"shop.py": SHOP, "test_shop.py": PUBLIC}), HIDDEN)
    pull = site.open({"shop.py": SHOP.replace("return price", "return price * 1")}, author="dependabot[bot]")
    ran = run(site, pull, HELDOUT_KEY="")
    status = site.fake.statuses[pull.head][-1]
    assert (ran.code, status["state"]) == (3, "error")
    assert status["description"].startswith("Hidden cases did not run: this run has no key.")
    assert "- return price * 1\n+ return None" in site.comment(pull)


def test_a_change_that_only_moves_a_submodule_is_installed_with_it_and_judged(empty_site, sandbox):
    lib = Checkout(empty_site.folder / "server/o/lib.git")
    pin(empty_site.checkout, "lib", "../lib", lib.commit({"__init__.py": SHOP}))
    site = empty_site.start(without_comparison({"shop.py": "from lib import label\n", "test_shop.py": PUBLIC}), HIDDEN)
    site.checkout.git("checkout", "-q", "--detach")
    wrong = lib.commit({"__init__.py": SHOP.replace("return price", "return -price")})
    pull = site.fake.add_pull(pin(site.checkout, "lib", "../lib", wrong))
    assert run(site, pull).code == 1
    assert "1 hidden case passes on the base and fails here." in site.comment(pull)


def test_an_amendment_names_the_pull_request_that_it_would_let_pass(empty_site, sandbox):
    site = empty_site.start(without_comparison({"shop.py": SHOP, "test_shop.py": PUBLIC}), HIDDEN)
    assert run(site, site.open({"shop.py": SHOP.replace("return price", "return -price")})).code == 1
    either_sign = {"test_label.py": HIDDEN["test_label.py"].replace("label(731)", "abs(label(731))")}
    amendment = site.open(cases=either_sign, reason="The README leaves the sign open.")
    site.fake.add_review(amendment, "maintainer")
    assert (run(site, amendment).code, site.status(amendment)) == (0, "success")
    assert "/pull/1) (would pass)." in site.comment(amendment)
