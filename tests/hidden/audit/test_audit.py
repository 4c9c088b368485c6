import re

from heldout.hidden.audit.copies import find_copies
from heldout.hidden.audit.trials import Trials
from heldout.hidden.cases.catalog import read_catalog
from support import shop
from support.sets import as_bytes, seal, with_steps

CODE = "".join(f"def {name}(n):\n    return -n\n\n\n" for name in ("both", "public", "private", "neither"))
PUBLIC = "import shop\n\ndef test_it():\n    assert shop.both(1) == -1\n    assert shop.public(1) == -1\n"
CASES = """
cases:
- {name: secret copy, call: 'shop:both', args: [1], expect: -1}
- {name: secret sharp, call: 'shop:private', args: [2], expect: -2}
- {name: secret idle, call: 'shop:neither', args: [0], expect: 0}
- {name: secret failing, call: 'shop:neither', args: [1], expect: 5}
"""


def sections(out):
    return {block.splitlines()[0]: block.splitlines()[1:] for block in out.split("\n\n")}


def test_audit_sorts_mutants_and_names_weak_cases_but_in_ci_only_counts(checkout, hidden):
    seal(checkout, {"secret.yml": CASES})
    checkout.commit({"shop.py": CODE, "test_shop.py": PUBLIC, ".heldout.yml": "mutation: {operators: [mutmut]}"})
    in_ci = hidden.ok("audit", "--sealed", "../audit.age", env={"CI": "1"})
    assert re.findall(r"(?m)^ +(\d+)  ", in_ci) == ["1", "1", "1", "1", "1", "0", "1", "1"]
    assert "secret" not in in_ci
    assert "shop.py" not in in_ci
    assert b"secret" not in (checkout.path / "../audit.age").read_bytes()
    assert hidden("audit", "--open", "../audit.age", env={"CI": "1"}).code == 2

    found = sections(hidden.ok("audit", "--open", "../audit.age"))
    lines = {title: re.findall(r"shop.py:(\d+)", "".join(rows)) for title, rows in found.items() if "Mutants" in title}
    assert lines == {
        "Mutants caught by both": ["2"],
        "Mutants caught only by public tests": ["6"],
        "Mutants caught only by hidden cases": ["10"],
        "Mutants missed by both: wrong patches that the gate would let in": ["14"],
    }
    assert found["Hidden cases catching nothing among these mutants"] == ["  secret.yml::secret idle"]
    assert found["Hidden cases failing on the unmutated code"] == ["  secret.yml::secret failing"]
    assert found["Hidden cases copying a public test"] == ["  secret.yml::secret copy  copies test_shop.py::test_it"]


def test_flaky_case_is_named_and_catches_nothing(checkout, hidden):
    # With 8 parameters that each pass half the time, 8 runs do not agree by chance.
    flaky = (
        "import os, pytest\n@pytest.mark.parametrize('n', range(8))\ndef test_coin(n): assert os.urandom(1)[0] % 2\n"
    )
    seal(checkout, {"test_coin.py": flaky})
    checkout.commit(shop.PROJECT)
    found = sections(hidden.ok("audit"))
    assert found["Hidden cases found to be flaky"] == [f"  test_coin.py::test_coin[{n}]" for n in range(8)]
    assert not any("caught by both" in title or "only by hidden" in title for title in found)


def test_mutants_that_time_did_not_reach_are_not_counted_as_let_in(checkout, hidden):
    seal(checkout, shop.CASES)
    checkout.commit(shop.PROJECT)
    out = hidden.ok("audit", "--budget", 1e-9)
    assert "Of 0 mutants" in out
    assert "got no verdict" in out


def test_copy_is_found_under_another_name_and_layout_but_not_with_other_values(checkout):
    checkout.write({"tests/test_a.py": "class TestA:\n  def test_x(self):\n    assert f(1, k='a') == 2\n    g(3)\n"})
    cases = {
        "test_h.py": '''
            @pytest.mark.heldout(category="c")
            def test_renamed():
                """Why."""
                assert f(1, k="a") == (2)  # a note
                g(3)
            def test_other():
                assert f(2, k="a") == 2
        ''',
        "h.yml": """
            cases:
            - {name: same, call: 'm:f', args: [1], kwargs: {k: a}, expect: 2}
            - {name: other type, call: 'm:f', args: [true], kwargs: {k: a}, expect: 2}
            - {name: only called there, call: 'm:g', args: [3], expect: 2}
        """,
    }
    copies = find_copies(read_catalog(as_bytes(cases)), checkout.path)
    assert copies == dict.fromkeys(["test_h.py::test_renamed", "h.yml::same"], "tests/test_a.py::TestA::test_x")


def test_steps_are_a_copy_if_one_public_test_makes_all_their_calls(checkout):
    checkout.write({"tests/test_a.py": "def test_x():\n  till = Till(5)\n  assert till.refund(3) == 2\n"})
    steps = "call: m:Till, args: [{}], as: t\ncall: t.refund, args: [3], expect: 2\n"
    twice = steps.format(5) + "call: t.refund, args: [3], raises: ValueError"
    cases = with_steps(same=steps.format(5), other=steps.format(6), twice=twice)
    assert find_copies(read_catalog(as_bytes(cases)), checkout.path) == {"cases.yml::same": "tests/test_a.py::test_x"}


def test_short_audit_spreads_its_sample_and_calls_no_case_idle(checkout, hidden, monkeypatch):
    judge = Trials.judge
    monkeypatch.setattr(Trials, "judge", lambda self, queue, *rest, **more: judge(self, queue[:4], *rest, **more))
    monkeypatch.setattr("heldout.hidden.run.case_runner.REPEATED_RUNS", 1)
    seal(checkout, with_steps(good="call: b:neither, args: [1], as: r\ncall: b:neither, args: [!ref r], expect: 1"))
    checkout.commit({"a.py": CODE, "b.py": CODE.replace("-n", "0 - n"), "test_it.py": "def test_it(): pass"})
    out = hidden.ok("audit")
    assert sorted(re.findall(r"\w\.py:\d+", out)) == ["a.py:10", "a.py:2", "b.py:10", "b.py:2"]
    assert sections(out)["Hidden cases not tried enough to tell whether they catch anything"] == ["  cases.yml::good"]
    assert "0  catching nothing" in out
