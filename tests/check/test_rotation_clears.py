"""A rotation that rids the set of a failing case is no routine change."""

from dataclasses import replace

import pytest

from heldout.config.hidden import HiddenConfig
from heldout.git.repo import Repo
from heldout.hidden.cases.catalog import read_catalog
from heldout.hidden.run.prepared import prepare
from heldout.hidden.sealed.contents import next_seed, now
from heldout.model.guard import Review
from heldout.project.checkouts import checked_out
from heldout.sandbox.isolation import Isolation
from support.sets import as_bytes, open_editor
from support.shop import CODE, checked, codes, data_cases

# Its second input depends on the seed; the first is always the simplest.
ORACLE = {
    "oracle.yml": "cases: [{name: o, call: 'shop:double', oracle: 'ref:double', inputs: 'ref:numbers', examples: 2}]",
    "ref.py": "from hypothesis import strategies\nnumbers = strategies.integers(0, 9)\ndef double(n): return n + n\n",
}
WRONG_WHEN_ODD = "def double(n):\n    return n + n + n % 2\n"


def rotate(checkout, retire=(), bring=()):
    space = open_editor(checkout)
    version = space.current()
    space.save(version, version.cases.rotated(frozenset(retire), frozenset(bring), now()))
    checkout.commit()


def start_with_seed(checkout, seed):
    checkout.git("checkout", "-q", "main")
    space = open_editor(checkout)
    space.save(space.current(), replace(space.current().cases, seed=seed))
    checkout.commit()
    checkout.branch("rotation")


def test_reseed_that_turns_a_failing_oracle_case_into_a_pass_is_an_amendment(pull, project_python):
    checkout = pull({}, cases=ORACLE | data_cases((2, 4)), base={CODE: WRONG_WHEN_ODD})
    project = checked_out(Repo.discover(checkout.path), str(project_python), Isolation.SANDBOX)

    def fails(seed):
        [questions] = prepare(read_catalog(as_bytes(ORACLE)), HiddenConfig(), project, seed).questions.values()
        return any(question.expected[0].value % 4 for question in questions)

    seeds = (str(number) for number in range(100))
    start_with_seed(checkout, next(seed for seed in seeds if fails(seed) and not fails(next_seed(seed))))
    rotate(checkout)
    outcome = checked(checkout)
    assert codes(outcome) == ["amendment_unapproved"]
    assert "clears a case that fails on the base" in outcome.report.guard.summary


@pytest.mark.parametrize(("failing", "expected"), [("oracle.yml::o", ["amendment_unapproved"]), ("other", [])])
def test_reseed_is_an_amendment_while_an_oracle_case_fails_on_a_pull_request(pull, failing, expected):
    checkout = pull({}, cases=ORACLE)
    rotate(checkout)
    assert codes(checked(checkout, review=Review("author", fails_lately=failing.__eq__))) == expected


def test_retiring_a_case_that_fails_on_the_base_is_an_amendment(pull):
    checkout = pull({}, cases={**data_cases((3, 7), (2, 4)), "reserve/spare.yml": data_cases((1, 2))["cases.yml"]})
    rotate(checkout, ["cases.yml"], ["spare.yml"])
    assert codes(checked(checkout)) == ["amendment_unapproved"]
