"""A rename, a change of behaviour and a new required value each merge by their route, and not with a bug."""

import pytest

from heldout.model.guard import Approval, Review
from heldout.model.reasons import Verdict
from heldout.report.comment import render_comment
from support.services import ROOMS, rooms_without_initdb
from support.sets import edited, sample_files, seal
from support.shop import checked, codes, hidden_only

TILL = "src/shop/till.py"
CONFIG = b"hidden: {approvals: 0}\ncompare: {enabled: false}\nmutation: {exclude: ['*']}\n"
LIBRARY = {**sample_files("till"), ".heldout.yml": CONFIG}
REFUNDS = {"refunds.yml": sample_files("till_cases")["refunds.yml"]}


def start(checkout, files, cases):
    checkout.write(files)
    seal(checkout, cases)
    checkout.commit()
    checkout.git("config", "user.name", "maintainer")
    checkout.git("config", "user.email", "maintainer@example.invalid")


def propose(checkout, files, judge=hidden_only):
    checkout.git("checkout", "-qB", "pr", "main")
    checkout.commit(files)
    return judge(checkout)


def merge_amendment(checkout, make):
    checkout.git("checkout", "-qB", "pr", "main")
    make()
    approval = Approval("maintainer", checkout.commit(), "admin")
    assert checked(checkout, review=Review("author", (approval,))).report.verdict is Verdict.PASSED
    checkout.git("branch", "-f", "main")


def run(checkout, *words):
    ran = checkout.heldout("hidden", *words)
    assert ran.code == 0, ran.text
    return ran.out


def approved(checkout):
    head = checkout.git("rev-parse", "HEAD")
    return hidden_only(checkout, review=Review("author", (Approval("maintainer", head, "admin"),)))


def with_double_refunds(files):
    return edited(files, TILL, "amount <= self.balance", "amount <= self._paid")


def test_library_renames_a_method(checkout, sandbox):
    start(checkout, LIBRARY, REFUNDS)
    renamed = edited(edited(LIBRARY, TILL, "def refund", "def repay"), "tests/test_shop.py", ".refund(", ".repay(")
    report = propose(checkout, renamed, checked).report
    assert (report.hidden_detail.kinds, report.gap > 0.2, report.gap_warning) == ({"name_not_found": 2}, True, False)
    assert "heldout hidden rename OLD NEW" in report.reasons[0].message
    assert "fix the code" not in render_comment(report)

    merge_amendment(checkout, lambda: run(checkout, "rename", "shop.till:Till.refund", "shop.till:Till.repay"))
    listed = run(checkout, "list")
    assert "waiting   refunds.yml::no refund above what is left" in listed
    assert "heldout hidden withdraw 2" in listed

    assert "keeps the old behaviour" in render_comment(propose(checkout, {"NOTES.md": "."}).report)
    assert codes(propose(checkout, with_double_refunds(LIBRARY))) == ["hidden_regression"]
    report = propose(checkout, with_double_refunds(renamed)).report
    assert (
        "neither keeps the old behaviour (0 of 2 cases pass) nor delivers all of the new (1 of 2)"
        in report.reasons[0].message
    )
    assert (report.hidden_detail.kinds, report.hidden_detail.failing[0].category) == ({"wrong_answer": 1}, "refunds")
    report = propose(checkout, renamed).report
    assert (report.verdict, "delivers all of an amendment" in render_comment(report)) == (Verdict.PASSED, True)
    assert "No amendment is waiting" in run(checkout, "list")


def test_library_changes_behaviour_unless_that_is_withdrawn(checkout, sandbox):
    start(checkout, LIBRARY, REFUNDS)
    from_100 = edited(LIBRARY, TILL, "len(self.receipts) + 1", "len(self.receipts) + 100")
    amended = edited(
        edited(REFUNDS, "refunds.yml", "number: 1,", "number: 100,"), "refunds.yml", "number: 2,", "number: 101,"
    )
    merge_amendment(checkout, lambda: seal(checkout, amended, reason="Receipts start at 100."))
    assert codes(propose(checkout, from_100)) == []
    assert codes(propose(checkout, edited(from_100, TILL, "+ 100", "* 100"))) == ["hidden_regression"]
    merge_amendment(checkout, lambda: run(checkout, "withdraw", "2"))
    assert codes(propose(checkout, from_100)) == ["hidden_regression"]


def test_seals_of_one_commit_are_one_amendment(checkout, sandbox):
    start(checkout, LIBRARY, REFUNDS)
    seal(checkout, {"repay.yml": REFUNDS["refunds.yml"].replace(b".refund", b".repay")})
    seal(checkout, {"refunds.yml": None}, reason="It is called repay.")
    checkout.commit()
    assert codes(propose(checkout, with_double_refunds(LIBRARY))) == ["hidden_regression"]


CONFTEST = "import pytest\nfrom shop.till import Till\n\n@pytest.fixture\ndef till():\n    return Till(500)\n"
FACTORY = "from shop.till import Till\n\ndef make_till():\n    return Till(500)\n"
SECOND_REFUND = "    till.refund(300)\n    with pytest.raises(ValueError):\n        till.refund(300)\n"
WITH_FIXTURES = {
    "test_fixture.py": f"import pytest\n\ndef test(till):\n{SECOND_REFUND}",
    "test_factory.py": f"import pytest, factories\n\ndef test():\n    till = factories.make_till()\n{SECOND_REFUND}",
}


def test_library_gains_a_required_argument(checkout, sandbox, tmp_path):
    files = {**LIBRARY, "tests/conftest.py": CONFTEST.encode(), "tests/factories.py": FACTORY.encode()}
    start(checkout, files, WITH_FIXTURES)
    required = edited(files, TILL, "self, paid)", "self, paid, currency)")
    assert propose(checkout, required).report.hidden_detail.kinds == {"raised": 1, "not_set_up": 1}
    for helper in ("tests/conftest.py", "tests/factories.py"):
        required = edited(required, helper, "Till(500)", "Till(500, 'EUR')")

    outcome = propose(checkout, with_double_refunds(required), approved)
    assert (codes(outcome), outcome.report.hidden_detail.kinds) == (["hidden_regression"], {"wrong_answer": 2})
    assert codes(propose(checkout, required)) == ["fixtures_unapproved"]
    run(checkout, "open", tmp_path / "cases")
    assert "A check tries main's first" in run(checkout, "run", tmp_path / "cases")
    run(checkout, "approve")
    assert codes(hidden_only(checkout)) == []
    checkout.commit({"tests/conftest.py": required["tests/conftest.py"] + b"# Later.\n"})
    assert codes(hidden_only(checkout)) == ["fixtures_unapproved"]


@pytest.fixture
def service(checkout, sandbox, make_environment):
    checkout.env["VIRTUAL_ENV"] = str(make_environment(*ROOMS.require().packages))
    return rooms_without_initdb()


SERVICE = "src/rooms/service.py"


def with_second_refund(files):
    return edited(files, SERVICE, "booking.cancelled = True", "pass")


MIGRATION = b"""import sqlalchemy as sa
from alembic import op

revision, down_revision = "0002", "0001"


def upgrade():
    op.add_column("rooms", sa.Column("seats", sa.Integer, nullable=False))
"""


def test_service_gains_a_required_column(checkout, service):
    start(checkout, service, {"test_service.py": ROOMS.files("_cases")["test_service.py"]})
    files = edited(service, "src/rooms/models.py", "    hourly_cents", "    seats: Mapped[int]\n    hourly_cents")
    files = edited(files, "tests/conftest.py", "hourly_cents=2000", "hourly_cents=2000, seats=4")
    files["migrations/versions/0002_seats.py"] = MIGRATION
    assert codes(propose(checkout, with_second_refund(files), approved)) == ["hidden_regression"]
    assert codes(propose(checkout, files)) == ["fixtures_unapproved"]
