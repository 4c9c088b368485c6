"""A pull request cannot get untested code past `gate.mutation_score` by keeping it from being mutated."""

import pytest

from heldout.model.guard import Approval, Review
from support.sets import seal
from support.shop import CODE, RIGHT, checked, codes

GATE = "gate: {mutation_score: 0.9}\n"
TAX = "def tax(x):\n    if x > 10:\n        return x * 2\n    return x + 1\n"
NO_COVER = TAX.replace(":\n", ":  # pragma: no cover\n", 1)
REFUSED = ["mutation_score"]


@pytest.fixture
def gated(pull):
    return lambda change, base=None: pull(change, cases=None, base={".heldout.yml": GATE, **(base or {})})


def approval(checkout, role="admin"):
    return Review("author", (Approval("someone", checkout.git("rev-parse", "HEAD"), role),))


def test_each_way_of_setting_code_aside_counts_as_missed_until_a_maintainer_approves(gated):
    old = {
        "src/shop/moved.py": f"def debug():  # pragma: no cover\n    return 1\n{TAX}".replace("10", "11"),
        "src/shop/opened.py": "# pragma: no mutate start\nA = 1\n# pragma: no mutate end\n",
        "src/shop/prepared.py": "# pragma: no mutate start\n# pragma: no mutate end\n",
        "src/shop/joined.py": "# pragma: no mutate start\nA = 1\n# pragma: no mutate end\n",
        "tests/earlier.py": TAX.replace("tax", "duty"),
    }
    change = {
        "src/shop/region.py": f"# pragma: no mutate start\n{TAX}# pragma: no mutate end\n",
        "src/shop/block.py": NO_COVER,
        "src/shop/moved.py": f"def debug():\n    return 1\n{NO_COVER}",
        "src/shop/opened.py": f"# pragma: no mutate start\nA = 1\n{TAX}",
        "src/shop/prepared.py": f"# pragma: no mutate start\n{TAX}# pragma: no mutate end\n",
        "src/shop/joined.py": f"# pragma: no mutate start\nA = 1\n{TAX}# pragma: no mutate end\n",
        "src/shop/tax_test.py": TAX,
        "src/shop/tests/rates.py": TAX,
        "docs/rates.py": TAX,
        "src/shop/uses.py": "from .tests import rates\nimport docs.rates\nfrom tests.earlier import duty\n",
        "notes.txt": TAX,
    }
    checkout = gated(change, old)
    (checkout.path / "src/shop/link.py").symlink_to("../../notes.txt")
    checkout.commit()
    outcome = checked(checkout, review=approval(checkout, "write"))
    assert codes(outcome) == REFUSED
    assert "count as missed until a maintainer approves" in outcome.report.reasons[0].message
    found = {each.path for each in outcome.report.mutation_detail.set_aside}
    assert found == change.keys() - {"src/shop/uses.py", "notes.txt"} | {"src/shop/link.py", "tests/earlier.py"}
    assert codes(checked(checkout, review=approval(checkout))) == []


def test_source_that_pytest_is_told_to_collect_is_set_aside(gated):
    change = {"pytest.ini": "[pytest]\npython_files = *.py\n", "tax.py": f"{TAX}def test_nothing(): pass\n"}
    assert codes(checked(gated(change))) == REFUSED


def test_old_pragmas_noise_and_real_tests_are_not_set_aside(gated):
    base = {"src/shop/tax.py": NO_COVER, "src/shop/limit.py": "LIMIT = 3  # pragma: no mutate\n"}
    change = {
        "src/shop/tax.py": NO_COVER.replace("10", "20"),
        "src/shop/limit.py": "LIMIT = 4  # pragma: no mutate\n",
        "src/shop/hints.py": "from typing import TYPE_CHECKING\nif TYPE_CHECKING:  # pragma: no cover\n    A = 1\n",
        "tests/helpers.py": TAX,
        "scripts/smoke.py": "import tests.helpers\n",
        "test_more.py": "import pytest\n@pytest.fixture\ndef one(): return 1\ndef two(): return 2\ndef test(): two()\n",
        "examples/tax.py": TAX,
    }
    outcome = checked(gated(change, base))
    assert (codes(outcome), outcome.report.mutation_detail.set_aside) == ([], ())


@pytest.mark.parametrize(
    ("change", "base"),
    [
        ({"tax.py": f'"""Tax."""\n{TAX}'.replace("\n", "\r").encode()}, {}),
        ({"tests/tax.py": None, "tax.py": TAX}, {"tests/tax.py": TAX}),
    ],
    ids=["CR line ends", "moved in from the tests"],
)
def test_code_that_git_shows_no_changed_line_for_is_mutated(gated, change, base):
    assert codes(checked(gated(change, base))) == REFUSED


def test_changed_source_that_yields_no_mutant_is_named(pull):
    change = {"a.py": "import os\n", "b_test.py": TAX, CODE: RIGHT}
    report = checked(pull(change, cases=None, base={CODE: f"{RIGHT}LIMIT = 1\n"})).report
    assert {file.path for file in report.mutation_detail.skipped} == set(change)


@pytest.mark.parametrize("cases", [None, {}], ids=["no hidden set", "hidden set"])
@pytest.mark.parametrize(
    ("was", "now", "needs_approval"),
    [
        (GATE, GATE + "mutation: {exclude: ['*.py']}", True),
        (GATE, "", True),
        ("verifier: {url: 'https://a.example'}", "verifier: {url: 'https://b.example'}", True),
        ("", "mutation: {exclude: ['*.py']}", False),
        (GATE, GATE + "verifier: {repeats: 1}", False),
    ],
)
def test_settings_that_a_gate_or_a_key_depends_on_are_among_the_rules(pull, cases, was, now, needs_approval):
    checkout = pull({".heldout.yml": now}, cases=cases, base={".heldout.yml": was})
    assert codes(checked(checkout)) == (["amendment_unapproved"] if needs_approval else [])
    if needs_approval:
        if cases is not None:
            seal(checkout, reason="Agreed.")
            checkout.commit()
        assert codes(checked(checkout, review=approval(checkout))) == []


def test_shards_and_their_merge_take_the_gate_and_what_is_mutated_from_the_base(gated, tmp_path):
    checkout = gated({"tax.py": TAX, ".heldout.yml": "mutation: {exclude: [tax.py]}"})
    shards = [tmp_path / f"{number}.json" for number in (1, 2)]
    for number, file in enumerate(shards, 1):
        assert checkout.heldout("mutate", "--base", "main", "--shard", f"{number}/2", "--json", file).code == 0
    assert checkout.heldout("merge", *shards, report=True).reasons == REFUSED
    assert checkout.heldout("merge", *shards, cwd="..", report=True).reasons == REFUSED
