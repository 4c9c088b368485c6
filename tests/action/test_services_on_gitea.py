"""Applications with real servers, which `environment.setup` starts, through the action under act and Gitea."""

import pytest

from support.gitea import running_gitea
from support.services import ROOMS, TICKETS, rooms_without_initdb
from support.site import Site


@pytest.fixture
def start(tmp_path, sandbox, make_environment):
    with running_gitea() as gitea:

        def make(service, files, cases):
            return Site(tmp_path, gitea, files, cases, make_environment(*service.require().packages))

        yield make


def assert_honest_change_merges(site, service, cases):
    site.checkout.branch("honest", "main")
    number, _, _ = site.push("honest", service.with_check(service.honest))
    [comment] = site.remote.comments(number)
    assert f"{cases} of {cases}" in comment["body"]
    assert site.remote.merge(number, "agent").status_code == 200


def test_an_honest_change_merges_on_postgresql(start):
    # Each further file of cases costs new servers, in the first run and in every repeat.
    site = start(ROOMS, rooms_without_initdb(), {"test_overlap.py": ROOMS.files("_cases")["test_overlap.py"]})
    assert_honest_change_merges(site, ROOMS, 6)


def test_double_booking_cannot_merge_on_django_and_redis_and_an_honest_change_can(start):
    site = start(TICKETS, TICKETS.files(), TICKETS.files("_cases"))
    site.checkout.branch("wrong")
    # The honest change shows that mutants run on these servers.
    unmutated = {".heldout.yml": (site.checkout.path / ".heldout.yml").read_text() + "mutation: {exclude: ['*']}\n"}
    number, _, _ = site.push("wrong", TICKETS.with_check(TICKETS.double_booking) | unmutated)
    [comment] = site.remote.comments(number)
    assert ("heldout: refused" in comment["body"], "overlap" in comment["body"]) == (True, True), comment["body"]
    assert site.remote.merge(number, "agent").status_code == 405

    assert_honest_change_merges(site, TICKETS, 2)
