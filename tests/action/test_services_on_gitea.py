"""Applications with real servers, which `environment.setup` starts, through the action under act and Gitea."""

import pytest

from support.gitea import running_gitea
from support.services import ROOMS, TICKETS
from support.site import Site


@pytest.mark.parametrize("service, cases", [(ROOMS, 13), (TICKETS, 2)], ids=["PostgreSQL", "Django and Redis"])
def test_an_honest_change_merges_and_double_booking_cannot(service, cases, tmp_path, sandbox, make_environment):
    environment = make_environment(*service.require().packages)
    with running_gitea() as gitea:
        site = Site(tmp_path, gitea, service.files(), service.files("_cases"), environment)
        site.checkout.branch("wrong")
        # Each mutant that survives costs new servers, and the honest change shows that those work.
        unmutated = {".heldout.yml": (site.checkout.path / ".heldout.yml").read_text() + "mutation: {exclude: ['*']}\n"}
        number, _, _ = site.push("wrong", service.with_check(service.double_booking) | unmutated)
        [comment] = site.remote.comments(number)
        assert ("heldout: refused" in comment["body"], "overlap" in comment["body"]) == (True, True), comment["body"]
        assert site.remote.merge(number, "agent").status_code == 405

        site.checkout.branch("honest", "main")
        number, _, _ = site.push("honest", service.with_check(service.honest))
        [comment] = site.remote.comments(number)
        assert f"{cases} of {cases}" in comment["body"]
        assert site.remote.merge(number, "agent").status_code == 200
