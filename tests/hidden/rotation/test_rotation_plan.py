import random
from collections import Counter
from datetime import timedelta

import pytest

from heldout.config.hidden import RotationConfig
from heldout.github.ledger import Ledger
from heldout.hidden.cases.catalog import list_cases
from heldout.hidden.rotation.plan import CasesTried, RetirementEffect, Usage, describe_counts, plan_rotation
from heldout.hidden.sealed.changes import compare
from heldout.hidden.sealed.contents import HistoryStep, now
from support.repos import Checkout
from support.sets import open_editor, seal

LIMITS = RotationConfig()
ORACLE = {"o.yml": "cases: [{name: o, call: 'a:b', oracle: 'ref:b'}]", "ref.py": "def b(n: int): return n"}


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "repo")


def file_of(count, word="x"):
    return "".join(f"def test_{number}():\n    assert '{word}'\n" for number in range(count))


def plan(version, days=0, failing=(), usage=None, time=None, compared=lambda *_: RetirementEffect(), **options):
    def trial():
        passing = frozenset(case.id for case in list_cases(version.cases.active)).difference(failing)
        return CasesTried(passing, Counter(case.file for case in list_cases(version.cases.usable_reserve)), compared)

    time = time or version.cases.history[-1].time + timedelta(days=days)
    made = plan_rotation(version, LIMITS, usage or Usage(), trial, time, **options)
    assert compare(version.cases, made.apply(version.cases, time)).amends == ()
    return made


def test_case_is_worn_only_past_either_limit(checkout):
    version = seal(checkout, {"test_a.py": file_of(1), "reserve/test_b.py": file_of(1)})
    asked = [plan(version, usage=Usage({version.lock.blob: count})).changes for count in (200, 201)]
    assert (asked, plan(version, 89).changes, plan(version, 91).changes) == ([False, True], False, True)
    assert plan(version, force=True).retire == {"test_a.py": 1}


def test_most_worn_goes_first_and_evaluations_count_from_when_a_file_came(checkout):
    old = seal(checkout, {"test_z.py": file_of(1), "reserve/test_r.py": file_of(1)})
    later = now() + timedelta(days=1)
    added = old.cases.with_layout({**old.cases.layout, "test_a.py": file_of(1).encode()}, later)
    new = open_editor(checkout).save(old, added, time=later)
    made = plan(new, usage=Usage({old.lock.blob: 50, new.lock.blob: 300}))
    assert {file: wear.evaluations for file, wear in made.wear.items()} == {"test_z.py": 350, "test_a.py": 300}
    assert (list(made.retire), made.needed) == (["test_z.py"], 1)


def test_no_more_is_retired_than_the_reserve_replaces_and_no_more_brought_than_needed(checkout):
    reserve = {"reserve/test_r.py": file_of(1), "reserve/test_s.py": file_of(2), "reserve/test_t.py": file_of(4)}
    made = plan(seal(checkout, {"test_a.py": file_of(9), "test_b.py": file_of(2), **reserve}), 91)
    assert (made.retire, made.bring, made.needed) == ({"test_b.py": 2}, {"test_s.py": 2}, 4)


def test_failing_and_imported_files_stay_and_ask_for_no_reserve(checkout):
    files = {"test_a.py": file_of(2), "test_b.py": file_of(1), "test_c.py": file_of(1)}
    version = seal(checkout, {**files, "test_d.py": "import test_c\n" + file_of(1), "reserve/test_r.py": file_of(9)})
    made = plan(version, 91, ["test_a.py::test_1"], Usage(may_fail=lambda case: case == "test_b.py::test_0"))
    assert (list(made.retire), list(made.kept), made.needed) == (["test_d.py"], list(files), 0)


def test_file_stays_while_the_cases_that_moved_out_of_it_wait(checkout):
    old = seal(checkout, {"test_a.py": file_of(2), "reserve/test_r.py": file_of(1)})
    checkout.commit()
    moved = {**old.cases.layout, "test_a.py": file_of(1).encode(), "test_b.py": file_of(1, "y").encode()}
    version = open_editor(checkout).save(old, old.cases.with_layout(moved, now()))
    assert plan(version, 91, ["test_b.py::test_0"]).retire == {}
    assert plan(version, 91).retire == {"test_a.py": 1}


def test_reserve_file_never_overwrites_one_that_stays(checkout):
    version = seal(checkout, {"test_a.py": file_of(1), "test_b.py": file_of(1), "reserve/test_b.py": file_of(1, "y")})
    assert plan(version, 91, ["test_b.py::test_0"]).bring == {}
    assert plan(version, 91).bring == {"test_b.py": 1}


def test_oracle_cases_get_a_new_seed_unless_that_could_clear_a_failure(checkout):
    version = seal(checkout, ORACLE)
    made = plan(version, 91)
    assert (made.reseed, made.retire, made.needed) == (True, {}, 0)
    assert not plan(version, 91, ["o.yml::o"]).changes
    assert not plan(version, 91, usage=Usage(may_fail=lambda case: True)).changes


def test_two_years_of_pull_requests_lose_no_case_and_retire_no_failing_one(checkout):
    """Every version is really sealed and opened again. Only the running of cases is made up."""
    luck, serial = random.Random(2), iter(range(10**6))

    def written(count, folder=""):
        names = [next(serial) for _ in range(count)]
        return {f"{folder}test_{name}.py": file_of(luck.randint(1, 3), name).encode() for name in names}

    version = seal(checkout, {**written(8), **written(6, "reserve/"), **ORACLE})
    editor, time, ever = open_editor(checkout), now(), set(version.cases.layout.values())
    pulls, broken, seen = [], set(), Counter()
    for week in range(104):
        time += timedelta(days=7)
        ids = [case.id for case in list_cases(version.cases.active)]
        for _ in range(luck.choice([0, 2, 5, 15])):
            ledger, failing = Ledger(len(pulls)), set()
            for _ in range(luck.randint(1, 8)):
                failing = set(luck.sample(ids, 1)) if luck.random() < 0.08 else set()
                ledger = ledger.evaluated(version.lock.blob, failing)
            pulls.append((time - timedelta(days=luck.random() * 6), ledger, failing))
        broken = {case for case in broken if luck.random() < 0.8} | {case for case in ids if luck.random() < 0.01}
        recent = [pull for pull in pulls if time - pull[0] <= timedelta(days=30)]
        usage = Usage(
            {blob: sum(ledger.evaluations_of(blob) for _, ledger, _ in pulls) for blob in version.blobs},
            lambda case, recent=recent: any(ledger.may_fail(case) for _, ledger, _ in recent),
        )
        made = plan(version, failing=broken, usage=usage, time=time)
        failing_files = {case.partition("::")[0] for case in broken.union(*(failing for *_, failing in recent))}
        assert failing_files.isdisjoint(made.retire)
        assert not (made.reseed and "o.yml" in failing_files)
        seen.update(
            retired=len(made.retire),
            by_evaluations=sum(made.wear[file].age.days <= LIMITS.days for file in made.retire),
            held_back=len(failing_files & made.kept.keys()),
            short=bool(made.needed),
            reseeded=made.reseed,
        )
        if made.changes and luck.random() < 0.8:  # some rotations wait for a merge that never comes
            editor.save(version, made.apply(version.cases, time), time=time)
            version = editor.current()
            assert HistoryStep.ROTATION in version.cases.history[-1].steps
            assert len(list_cases(version.cases.active)) >= len(ids)
            assert not plan(version, failing=broken, usage=usage, time=time).changes
        if made.needed and week % 3 == 0:
            more = written(6, "reserve/")
            ever |= set(more.values())
            version = editor.save(version, version.cases.with_layout({**version.cases.layout, **more}, time), time=time)
        cases = version.cases
        assert Counter([*cases.layout.values(), *(file.content for file in cases.archive)]) == Counter(ever)
    assert min(seen.values()) >= 5, seen  # the years held every situation that the rules are about


def test_file_that_has_left_no_longer_stands_in_for_the_next(checkout):
    def twins(file, staying, spare):
        return RetirementEffect() if staying else RetirementEffect(lost=("shop.py:1",))

    version = seal(checkout, {"test_a.py": file_of(1), "test_b.py": file_of(1), "reserve/test_r.py": file_of(2)})
    made = plan(version, 91, compared=twins)
    assert (list(made.retire), made.stronger) == (["test_a.py"], {"test_b.py"})


def test_plan_counts_parameters_as_the_guard_does(checkout):
    rows = "@pytest.mark.parametrize('n', [1, 2, 3])\ndef test_it(n, db): ..."
    version = seal(checkout, {"test_a.py": rows, "reserve/test_r.py": file_of(2)})
    assert plan(version, 91).needed == 1
    assert compare(version.cases, version.cases.rotated({"test_a.py"}, {"test_r.py"}, now())).amends
    made = plan(seal(checkout, {"reserve/test_s.py": file_of(1)}), 91)
    assert next(describe_counts(made)) == "Retire at least 3 worn cases and bring in 3 from the reserve."
