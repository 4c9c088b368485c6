"""Pull requests that must get through."""

import shutil

import pytest

from heldout.git.repo import Repo
from heldout.hidden.edit.keying import rekey
from heldout.hidden.edit.open_and_seal import open_folder, seal_folder
from heldout.hidden.guard import rules_differ
from heldout.hidden.sealed.contents import now
from heldout.hidden.sealed.keys import Key, Keys
from heldout.hidden.sealed.lock import LOCK_FILE
from heldout.hidden.sealed.stores.repository import blob_path
from heldout.model.guard import Approval, Review
from support.sets import KEY, open_editor, seal

CASE = "def test_secret():\n    assert 3\n"
CODE = {"shop.py": "LIMIT = 2\n"}
SOLO = "hidden: {approvals: 0}\n"


def rotate(pull):
    version = open_editor(pull).current()
    cases = version.cases.rotated(frozenset(version.cases.active), frozenset(version.cases.reserve), now())
    open_editor(pull).save(version, cases)


def test_adoption_passes_with_code_and_no_key(pull):
    pull.git("branch", "-f", "main", "before-adoption")
    pull.write({".heldout.yml": SOLO, **CODE})
    assert pull.row(keys=None) == "no_rules"


def test_code_alone_needs_no_key(pull):
    pull.write(CODE)
    assert pull.row(keys=None) == "untouched"


@pytest.mark.parametrize("start", ["main", "before-adoption"])
@pytest.mark.parametrize("conflict", [{}, {"shop.py": "LIMIT = 3\n"}], ids=["clean", "conflict"])
def test_branch_older_than_rotation_is_not_an_edit(pull, start, conflict):
    pull.branch("old", start)
    pull.commit(CODE)
    pull.on_main(lambda: (rotate(pull), pull.write({".heldout.yml": SOLO, **conflict})))
    assert pull.row() == "untouched"


def test_rewording_the_config_leaves_the_rules_alone(pull):
    pull.with_policy("gate: {gap: 0.5}")
    pull.write({".heldout.yml": b"\xef\xbb\xbf# Why\r\ngate:\r\n  gap: 5e-1\r\nhidden:\r\n  approvals: 1\r\n", **CODE})
    assert pull.row() == "untouched"


def test_edits_to_heldouts_workflows_are_pointed_out(pull):
    ours, other = ".github/workflows/gate.yml", ".github/workflows/lint.yml"
    pull.on_main(lambda: pull.write({ours: "uses: o/heldout@v1", other: "run: ruff"}))
    pull.git("merge", "-q", "main")
    pull.write({ours: None, other: "run: mypy"})
    result = pull.judge()
    assert (result.change, result.refusals, result.workflows_edited) == ("untouched", (), (ours,))


def test_two_seals_and_documentation_pass_without_approval(pull):
    seal(pull, {"test_secret_2.py": CASE})
    seal(pull, {"test_secret_3.py": CASE})
    pull.write({"README.md": "More", "docs/a.txt": "", "docs/img/a.PNG": "", "LICENSE": "", "src/NOTES.rst": ""})
    assert pull.row() == "routine"
    assert pull.judge().summary == "This adds hidden cases, which needs no approval."


def test_file_added_and_then_corrected_in_one_pull_request_is_an_addition(pull):
    seal(pull, {"test_secret_2.py": CASE})
    seal(pull, {"test_secret_2.py": CASE + "    assert 4\n"})
    assert pull.row() == "routine"


def test_rotation_passes(pull):
    rotate(pull)
    assert pull.judge().summary == "This rotates the hidden set, which needs no approval."


def test_rotation_is_an_amendment_only_if_it_retires_a_case_that_fails_somewhere(pull):
    rotate(pull)
    assert pull.row(review=Review("author", fails_lately="other.yml::case".__eq__)) == "routine"
    failing = Review("author", fails_lately="test_secret.py::test_secret".__eq__)
    assert pull.row(review=failing) == "amendment amendment_unapproved"


def test_rekey_passes_while_both_keys_are_held(pull):
    both = Keys((KEY, Key.generate()))
    pull.env["HELDOUT_KEY"] = both.text()
    rekey(open_editor(pull), None)
    assert "put both keys" in pull.judge().refusals[0].message
    assert pull.judge(keys=both).summary == "This moves the hidden set to a new key, which needs no approval."
    pull.land()
    pull.branch("next", "main")
    seal(pull, {"test_secret_2.py": CASE})
    assert pull.row(keys=Keys(both.held[1:])) == "routine"


def test_old_blobs_may_be_deleted_and_the_lock_saved_with_crlf(pull):
    lock = open_editor(pull).lock()
    pull.write({blob_path(lock.parent): None, LOCK_FILE: b"\xef\xbb\xbf" + lock.render().replace(b"\n", b"\r\n")})
    assert pull.row() == "routine"


def test_approved_amendment_is_followed_by_the_code(pull):
    seal(pull, {"test_secret.py": CASE}, "docs/money.md says 3")
    assert pull.row(approved=True) == "amendment"
    pull.land()
    pull.write(CODE)  # stacked on the amendment's branch, whose commit the squash left behind
    assert pull.row() == "untouched"


def test_maintainer_listed_in_the_bases_policy_approves(pull):
    pull.with_policy("hidden: {maintainers: ['@Helper']}")
    seal(pull, {"test_secret.py": CASE}, "Why")
    assert pull.row(review=Review("author", (Approval("helper", pull.commit(), "write"),))) == "amendment"


def test_sole_maintainer_amends_cases_and_policy_with_the_key(pull):
    pull.with_policy(SOLO)
    pull.write({".heldout.yml": SOLO + "gate: {gap: 0.5}"})
    open_folder(open_editor(pull), pull.path / "cases")
    seal_folder(open_editor(pull), pull.path / "cases", reason="Stricter")
    assert pull.row() == "amendment"
    seal(pull, {"test_secret.py": CASE})
    assert pull.row() == "amendment"


def test_two_pull_requests_add_cases_at_once(pull):
    def add(name):
        open_folder(open_editor(pull), pull.path.parent / name)
        (pull.path.parent / name / f"test_secret_{name}.py").write_text(CASE)
        seal_folder(open_editor(pull), pull.path.parent / name)

    add("mine")
    assert pull.row() == "routine"
    pull.on_main(lambda: add("theirs"))
    assert "--merge" in pull.judge().refusals[0].message
    pull.git("merge", "-q", "--no-edit", "-X", "theirs", "main")
    _, version = seal_folder(open_editor(pull), pull.path.parent / "mine", merge=True)
    assert pull.row() == "routine"
    assert version.cases.active.keys() == {"test_secret.py", "test_secret_mine.py", "test_secret_theirs.py"}


def test_approved_move_to_another_store_passes(pull):
    pull.git("init", "-q", "--bare", "../store")
    pull.write({".heldout.yml": "hidden: {store: {kind: git, url: ../store}}"})
    seal(pull, reason="Moving")
    assert pull.row(approved=True) == "amendment"


def test_lost_key_is_mended_by_an_approval_and_no_key(pull):
    open_editor(pull).start(Key.generate())
    assert pull.row(approved=True, keys=None) == "reset"


def test_new_set_in_another_store_is_judged_without_reading_it(pull):
    pull.git("init", "-q", "--bare", "../store")
    pull.with_policy("hidden: {store: {kind: git, url: ../store}}")
    open_editor(pull).start(Key.generate())
    shutil.rmtree(pull.path.parent / "store")
    assert pull.row(approved=True, keys=None) == "reset"


def test_sole_maintainer_mends_a_lost_key_by_replacing_the_secret(pull):
    pull.with_policy(SOLO)
    shutil.rmtree(pull.path / ".heldout")
    pull.commit()
    new = Key.generate()
    pull.env["HELDOUT_KEY"] = new.secret
    seal(pull, {"test_secret.py": CASE})
    assert pull.row(keys=Keys((new,))) == "reset"


def test_damaged_lock_on_the_base_is_mended_by_an_approval(pull):
    pull.on_main(lambda: pull.write({LOCK_FILE: ""}))
    pull.git("merge", "-q", "main")
    pull.git("checkout", "main~", "--", LOCK_FILE)
    assert (pull.row(), pull.row(approved=True)) == ("reset amendment_unapproved", "reset")


def test_uninstalling_takes_the_set_first_and_then_the_rest(pull):
    pull.with_policy("gate: {gap: 0.5}")
    pull.git("rm", "-qr", ".heldout", ".heldout.yml")
    assert pull.row(approved=True, keys=None) == "reset"
    pull.land()
    pull.write(CODE)
    assert pull.row(keys=None) == "no_rules"


def test_sole_maintainer_uninstalls_with_the_key(pull):
    pull.with_policy(SOLO)
    open_editor(pull).remove()
    assert pull.row() == "reset"


def test_each_project_of_a_repository_has_its_own_rules(pull):
    pull.on_main(lambda: (pull.write({"app/shop.py": ""}), seal(pull, {"test_secret.py": CASE}, folder="app")))
    pull.git("merge", "-q", "main")
    seal(pull, {"test_secret_2.py": CASE}, folder="app")
    assert (pull.row(folder="app"), pull.row()) == ("routine", "untouched")
    pull.write(CODE)  # outside the project, but it may be imported all the same
    assert pull.row(folder="app") == "mixed hidden_edit"


def test_push_changes_the_rules_only_with_the_set_or_the_policy(pull):
    pushes = [pull.commit(), pull.commit({".heldout.yml": "mutation: {budget: 1}", **CODE})]
    pushes.append(pull.commit({".heldout.yml": SOLO}))
    seal(pull)
    pushes.append(pull.commit())
    assert [rules_differ(Repo(pull.path), *pushes[at : at + 2]) for at in range(3)] == [False, True, True]
