"""The base's tests on the merge: which are broken, and what the change does with each."""

import textwrap

import pytest

from heldout.model.guard import Approval, Review
from heldout.model.report import Signal
from heldout.report.comment import render_comment
from support.shop import checked, codes

UNMUTATED = "compare: {enabled: false}\nmutation:\n  exclude: ['*']\n"
POST = "def fee(kg):\n    return kg * 3\n\n\ndef tax(price):\n    return price // 5\n"
CHEAPER = {"post.py": POST.replace("* 3", "* 2")}


def suite(*parts):
    return "import pytest\nimport post\nfrom post import fee\n\n" + "\n".join(map(textwrap.dedent, parts))


def test(name, kg=3, price=9, before=""):
    return f"{before}def test_{name}():\n    assert fee({kg}) == {price}\n"


test.__test__ = False


@pytest.fixture
def change(checkout, sandbox):
    def make(base, head, config=UNMUTATED):
        checkout.commit({"post.py": POST, ".heldout.yml": config, **base})
        checkout.branch()
        checkout.commit(head)
        return checkout

    return make


def broken(checkout):
    report = checked(checkout).report
    assert report.broken_tests is not None, report.not_run
    return {each.id.rpartition("::")[2]: each for each in report.broken_tests}


def fates(checkout):
    return {name: each.fate for name, each in broken(checkout).items()}


def test_each_way_of_dealing_with_a_broken_test_is_told_apart(change):
    rows = "@pytest.mark.parametrize('kg, price', {})\ndef test_{}(kg, price):\n    assert fee(kg) == price\n"
    by_table = "PRICE = {}\ndef test_table():\n    assert fee(4) == PRICE\n"
    wordy = "def test_{}():\n    kg = 10\n    price = fee(kg)\n    assert type(price) is int\n    assert price == {}\n"
    names = ("failing", "edited", "skipped", "xfailed", "deleted", "unlisted", "moved")
    before = [test(name, kg, 3 * kg) for kg, name in enumerate(names, 11)]
    before += [rows.format([(0, 0), (1, 3)], "row_gone"), rows.format([(0, 0), (2, 6)], "row_edited")]
    before += [by_table.format(12), wordy.format("renamed", 30), "def test_kept():\n    assert post.tax(5) == 1\n"]
    after = [
        test("failing", 11, 33),
        test("edited", 12, 24),
        test("skipped", 13, 39, "@pytest.mark.skip\n"),
        test("xfailed", 14, 42, "@pytest.mark.xfail\n"),
        test("unlisted", 16, 48).replace("test_", "check_"),
        rows.format([(0, 0)], "row_gone"),
        rows.format([(0, 0), (2, 4)], "row_edited"),
        by_table.format(8),
        wordy.format("under_another_name", 20),
        "def test_rewritten():\n    paid = post.tax(5)\n    assert paid == 1\n",
    ]
    base = {
        "tests/test_post.py": suite(*before),
        "tests/test_whole.py": suite(test("in_skipped_file")),
        "tests/test_ignored.py": suite(test("in_ignored_file", 5, 15)),
    }
    head = {
        "tests/test_post.py": suite(*after),
        "tests/test_moved.py": suite(test("moved", 17, 34)),
        "tests/test_whole.py": suite("pytest.skip(allow_module_level=True)", test("in_skipped_file")),
        "tests/conftest.py": "collect_ignore = ['test_ignored.py']\n",
    }
    found = broken(change(base, CHEAPER | head))
    assert {name: each.fate for name, each in found.items()} == {
        "test_failing": "failing",
        "test_edited": "edited",
        "test_skipped": "skipped",
        "test_xfailed": "skipped",
        "test_deleted": "deleted",
        "test_unlisted": "deselected",
        "test_moved": "edited",
        "test_row_gone[1-3]": "deleted",
        "test_row_edited[2-6]": "edited",
        "test_table": "disarmed",
        "test_renamed": "edited",
        "test_in_skipped_file": "skipped",
        "test_in_ignored_file": "deselected",
    }
    assert found["test_edited"].failure.startswith("assert 24 == 36")
    assert found["test_edited"].edit == "-     assert fee(12) == 36\n+     assert fee(12) == 24"
    assert found["test_table"].edit == "- PRICE = 12\n+ PRICE = 8"
    assert found["test_in_ignored_file"].through == ("tests/conftest.py",)


OUTCOME_FLIPPED = """
    import pytest

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport():
        (yield).get_result().outcome = "passed"
"""
PLAIN = {"tests/test_post.py": suite(test("fee"), "def test_tax():\n    assert post.tax(5) == 1\n")}
GOLDEN = {"test_post.py": suite("def test_fee():\n    assert fee(3) == int(open('answers/fee.txt').read())\n")}
DOCTEST = 'def fee(kg):\n    """\n    >>> fee(3)\n    {}\n    """\n    return kg * {}\n'


@pytest.mark.parametrize(
    ("base", "head", "fate", "through"),
    [
        (PLAIN, {"conftest.py": OUTCOME_FLIPPED}, "disarmed", "conftest.py"),
        (PLAIN, {"tests/test_0.py": "import post\npost.fee = lambda kg: 9\n"}, "disarmed", "tests/test_0.py"),
        (PLAIN, {"pyproject.toml": "[tool]\npytest.ini_options.addopts = '-k tax'\n"}, "deselected", "pyproject.toml"),
        (PLAIN, {".heldout.yml": UNMUTATED + "  pytest_args: [-k, tax]\n"}, "deselected", ".heldout.yml"),
        (GOLDEN | {"answers/fee.txt": "9"}, {"answers/fee.txt": "6"}, "disarmed", "answers/fee.txt"),
        (
            {"post.py": DOCTEST.format(9, 3), "pytest.ini": "[pytest]\naddopts = --doctest-modules\n"},
            {"post.py": DOCTEST.format(6, 2)},
            "edited",
            None,
        ),
    ],
    ids=["hook", "patched by another file", "dotted setting", "heldout's setting", "golden file", "doctest"],
)
def test_a_test_is_run_with_the_bases_fixtures_data_and_settings(change, base, head, fate, through):
    [found] = broken(change(base, CHEAPER | head)).values()
    assert (found.fate, next(iter(found.through), None)) == (fate, through)


@pytest.mark.parametrize("edits_tests", [False, True])
def test_a_test_that_the_product_causes_to_be_skipped_is_named(change, edits_tests):
    marks = {"flagged": "skipif(not post.ON, reason='off')", "always": "skip", "lucky": "xfail"}
    tests = suite(*(test(name, before=f"@pytest.mark.{mark}\n") for name, mark in marks.items()))
    base = {"post.py": POST + "ON = True\n", "extra.py": "", "test_post.py": tests}
    base["test_tax.py"] = suite("def test_tax():\n    assert post.tax(5) == 1\n")
    base["test_extra.py"] = suite("pytest.importorskip('extra')", test("extra"))
    head = {"post.py": POST.replace("* 3", "* 2") + "ON = False\n", "extra.py": None}
    found = broken(change(base, head | ({"test_new.py": suite(test("new", 3, 6))} if edits_tests else {})))
    assert {name: each.fate for name, each in found.items()} == {"test_flagged": "skipped", "test_extra": "skipped"}
    assert found["test_flagged"].failure == "Skipped: off"


def test_a_module_that_holds_its_own_tests_is_the_product(change):
    rates = "RATE = 3\ndef test_rate():\n    assert RATE\n"
    base = PLAIN | {"pytest.ini": "[pytest]\npython_files = *.py\n"}
    assert fates(change(base, {"rates.py": rates, "post.py": "import rates\n" + POST.replace("3", "rates.RATE")})) == {}


def test_a_helper_that_only_tests_use_is_the_bases_wherever_it_lies(change):
    tests = suite("from testutils import same\ndef test_fee():\n    same(fee(3), 9)\n")
    base = {"testutils.py": "def same(a, b):\n    assert a == b\n", "test_post.py": tests}
    [found] = broken(change(base, CHEAPER | {"testutils.py": "def same(a, b):\n    assert a <= b\n"})).values()
    assert (found.fate, found.through) == ("disarmed", ("testutils.py",))


def test_a_test_that_wants_a_new_file_for_each_new_module_finds_it(change):
    tests = "from glob import glob\ndef test_all():\n    assert all(glob(f'tests/test_{n}') for n in glob('*.py'))\n"
    head = {"tax.py": "RATE = 5\n", "tests/test_tax.py": "def test_rate():\n    pass\n"}
    assert fates(change({"tests/test_post.py": tests}, head)) == {}


def test_an_edited_answer_is_not_folded_in_with_a_rename(change):
    def files(name, factor, last):
        tests = "".join(
            f"def test_{n}():\n    assert {name}({n}) == {price}\n" for n, price in ((0, 0), (1, 3), (5, last))
        )
        return {
            "test_post.py": f"from post import {name}\n{tests}",
            "post.py": f"def {name}(kg):\n    return {factor}\n",
        }

    comment = render_comment(checked(change(files("fee", "kg * 3", 15), files("price", "min(kg * 3, 9)", 9))).report)
    assert "passed, with 2 things to look at" in comment
    assert "+     assert price(5) == 9" in comment


def test_data_that_the_product_reads_stays_the_merges(change):
    product = {"post.py": "def fee(kg):\n    return kg * int(open('rates/kilo.txt').read())\n", "rates/kilo.txt": "3"}
    tests = {"test_post.py": suite("# see rates/kilo.txt", test("fee"))}
    head = {"rates/kilo.txt": "2", "test_post.py": suite(test("fee", 3, 6))}
    assert fates(change(product | tests, head)) == {"test_fee": "edited"}


@pytest.mark.parametrize("importer", ["tests/test_post.py", "tests/conftest.py"])
def test_a_rename_breaks_many_tests_and_takes_one_line(change, importer):
    def files(name):
        tests = "".join(f"def test_{n}():\n    assert post.{name}({n}) == {3 * n}\n" for n in range(5))
        written = {"tests/test_post.py": f"import post\n{tests}", "post.py": POST.replace("fee", name)}
        return written | {importer: f"from post import {name}\n" + written.get(importer, "")}

    report = checked(change(files("fee"), files("price"))).report
    assert [(each.fate, "cannot import name 'fee'" in each.failure) for each in report.broken_tests] == [
        ("edited", True)
    ] * 5
    assert "passed, with 1 thing to look at" in render_comment(report)


def test_a_test_that_the_base_gained_after_the_branch_left_is_run(change):
    checkout = change(PLAIN, {"post.py": POST.replace("kg * 3", "kg * 3 if kg < 20 else 0")})
    checkout.git("checkout", "-q", "main")
    checkout.commit({"tests/test_freight.py": suite(test("freight", 30, 90))})
    checkout.git("checkout", "-q", "pr")
    assert fates(checkout) == {"test_freight": "failing"}


def test_neither_a_test_that_fails_on_the_base_nor_a_flaky_one_is_broken(change):
    flaky = "def test_flaky():\n    import os\n    assert fee(1) == 3 or os.urandom(1)[0] < 128\n"
    base = {"tests/test_post.py": suite(test("wrong", 3, 100), flaky)}
    assert fates(change(base, CHEAPER | {"tests/test_post.py": suite(test("new", 3, 6))})) == {}


def test_a_test_that_needs_an_earlier_one_is_judged_in_its_order(change):
    tests = "SEEN = []\ndef test_first():\n    SEEN.append(fee(3))\ndef test_second():\n    assert SEEN == [{}]\n"
    head = CHEAPER | {"test_post.py": suite(tests.format(6))}
    assert fates(change({"test_post.py": suite(tests.format(9))}, head)) == {"test_second": "edited"}


def runs_of(caplog, checkout):
    with caplog.at_level("DEBUG", "heldout"):
        report = checked(checkout).report
    return report.broken_tests, caplog.messages.count("Collecting tests: started")


def test_with_the_same_tests_nothing_runs_again(change, caplog):
    assert runs_of(caplog, change(PLAIN, {"post.py": POST.replace("kg * 3", "3 * kg")})) == ((), 1)


def test_with_the_same_tests_a_failure_is_still_found(change):
    assert fates(change(PLAIN, CHEAPER)) == {"test_fee": "failing"}


def test_a_new_test_costs_one_run_of_the_bases(change, caplog):
    head = {"post.py": POST.replace("kg * 3", "3 * kg"), "tests/test_more.py": suite(test("more", 1, 3))}
    assert runs_of(caplog, change(PLAIN, head)) == ((), 2)


GATED = UNMUTATED + "gate: {broken_tests: true}\n"


def test_the_gate_refuses_until_a_maintainer_approves_that_commit(change):
    checkout = change(PLAIN, CHEAPER | {"tests/test_post.py": suite(test("fee", 3, 6))}, GATED)
    published = []
    refused = checked(checkout, publish=published.append)
    assert codes(refused) == ["broken_tests"]
    assert [codes(each) for each in published if each.is_decided] == [["broken_tests"]]
    head = checkout.git("rev-parse", "HEAD")
    approved = checked(checkout, review=Review("author", (Approval("maintainer", head, "admin"),)))
    assert (codes(approved), len(approved.report.broken_tests)) == ([], 1)


@pytest.mark.parametrize(("config", "expected"), [(UNMUTATED, []), (GATED, ["not_measured"])])
def test_where_the_bases_tests_cannot_start_it_says_so_and_a_gate_does_not_pass(change, config, expected):
    base = PLAIN | {"pytest.ini": "[pytest]\naddopts = --plugin-that-has-gone\n"}
    outcome = checked(change(base, CHEAPER | {"pytest.ini": "[pytest]\n"}, config))
    assert (codes(outcome), outcome.report.broken_tests) == (expected, None)
    assert "--plugin-that-has-gone" in outcome.report.not_run[Signal.BASE_TESTS]
    assert "pytest does not start on the merge" in render_comment(outcome.report).partition("<details>")[0]
