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


def test_an_honest_change_merges_on_postgresql(start):
    # Each further file of cases costs new servers, in the first run and in every repeat.
    site = start(ROOMS, rooms_without_initdb(), {"test_overlap.py": ROOMS.files("_cases")["test_overlap.py"]})
    site.checkout.branch("honest", "main")
    number, _, _ = site.push("honest", ROOMS.with_check("end > Booking.start"))
    [comment] = site.remote.comments(number)
    assert "6 of 6" in comment["body"]
    assert site.remote.merge(number, "agent").status_code == 200


def test_double_booking_cannot_merge_on_django_and_redis(start):
    site = start(TICKETS, TICKETS.files(), TICKETS.files("_cases"))
    site.checkout.branch("wrong")
    # The honest change shows that mutants run on servers.
    unmutated = {".heldout.yml": (site.checkout.path / ".heldout.yml").read_text() + "mutation: {exclude: ['*']}\n"}
    number, _, _ = site.push("wrong", TICKETS.with_check("not holder") | unmutated)
    [comment] = site.remote.comments(number)
    assert ("heldout: refused" in comment["body"], "overlap" in comment["body"]) == (True, True), comment["body"]
    assert site.remote.merge(number, "agent").status_code == 405
