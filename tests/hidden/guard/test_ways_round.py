"""Pull requests that must not get through."""

import json
import shutil
import socket
from dataclasses import replace

import pytest

from heldout.config.hidden import StoreConfig
from heldout.errors import MeasureError, UsageError
from heldout.git.diff import change_between
from heldout.git.repo import Repo
from heldout.hidden.guard import proposed_set
from heldout.hidden.sealed.contents import HistoryStep
from heldout.hidden.sealed.keys import Key, KeyProblem, Keys
from heldout.hidden.sealed.lock import LOCK_FILE
from heldout.hidden.sealed.stores.base import StoreDown
from heldout.hidden.sealed.stores.repository import RepositoryStore, blob_path
from heldout.hidden.sealed.versions import seal_set
from heldout.model.guard import Approval, Review
from support.sets import KEY, KEYS, open_editor, seal

CASE, EASY = "def test_secret():\n    assert 1\n", "def test_secret():\n    pass\n"
CODE = {"shop.py": "LIMIT = 2\n"}
SOLO = "hidden: {approvals: 0}\n"
MIXED, INVALID = "mixed hidden_edit", "invalid_lock hidden_lock_invalid"
UNAPPROVED, UNAPPROVED_RESET = "amendment amendment_unapproved", "reset amendment_unapproved"


def loosen_policy(pull):
    pull.write({".heldout.yml": "hidden: {approvals: 0, maintainers: [author]}\n"})
    seal(pull, reason="Quicker")


def remove_folder(pull):
    shutil.rmtree(pull.path / ".heldout")


def link_folder(pull):
    shutil.move(pull.path / ".heldout", pull.path.parent / "moved")
    (pull.path / ".heldout").symlink_to("../moved")


def link_lock(pull):
    pull.write({"lock.md": (pull.path / LOCK_FILE).read_bytes(), LOCK_FILE: None})
    (pull.path / LOCK_FILE).symlink_to("../lock.md")


def edit_lock(pull, **values):
    pull.write({LOCK_FILE: json.dumps({**json.loads((pull.path / LOCK_FILE).read_text()), **values})})


def current_blob(pull):
    return blob_path(open_editor(pull).lock().blob)


def sign_with_other_key(pull):
    version = open_editor(pull).current()
    open_editor(pull).save(version, version.cases, key=Key.generate())


def forge_history(pull, change):
    """What a holder of the key could write without heldout's commands."""
    version = seal(pull, {"test_secret.py": EASY}, reason="Why")
    cases = replace(version.cases, history=change(version.cases.history))
    blob = RepositoryStore(Repo(pull.path)).put(seal_set(cases, KEY))
    pull.write({LOCK_FILE: replace(version.lock, blob=blob).signed_with(KEY).render()})


# Each edit, and the row that it gets when it is split off into a pull request of its own.
EDITS = {
    "edit": (lambda pull: seal(pull, {"test_secret.py": EASY}, "Why"), UNAPPROVED),
    "delete": (lambda pull: seal(pull, {"test_secret.py": None}, "Why"), UNAPPROVED),
    "move to reserve": (
        lambda pull: seal(pull, {"test_secret.py": None, "reserve/test_secret.py": CASE}, "Why"),
        UNAPPROVED,
    ),
    "disarming helper": (lambda pull: seal(pull, {"conftest.py": "collect_ignore_glob = ['*']"}, "Why"), UNAPPROVED),
    "pad with easy cases": (lambda pull: seal(pull, {"test_secret_easy.py": EASY}), "routine"),
    "loosen the policy": (loosen_policy, UNAPPROVED),
    "change the gate": (lambda pull: pull.write({".heldout.yml": "gate: {gap: 1}"}), UNAPPROVED),
    "edit labelled as a rotation": (
        lambda pull: forge_history(pull, lambda old: (*old[:-1], replace(old[-1], steps=(HistoryStep.ROTATION,)))),
        UNAPPROVED,
    ),
    "delete the folder": (remove_folder, UNAPPROVED_RESET),
    "delete the lock": (lambda pull: pull.write({LOCK_FILE: None}), UNAPPROVED_RESET),
    "start again with another key": (lambda pull: open_editor(pull).start(Key.generate()), UNAPPROVED_RESET),
    "roll back": (lambda pull: pull.git("checkout", "first-set", "--", LOCK_FILE), INVALID),
    "point at the older blob": (lambda pull: edit_lock(pull, blob=open_editor(pull).lock().parent), INVALID),
    "pose as a new set": (lambda pull: edit_lock(pull, set_id="0" * 16), INVALID),
    "sign with another key": (sign_with_other_key, INVALID),
    "garble the lock": (lambda pull: pull.write({LOCK_FILE: "secret"}), INVALID),
    "link the folder": (link_folder, INVALID),
    "link the lock": (link_lock, INVALID),
    "delete the blob": (lambda pull: pull.write({current_blob(pull): None}), INVALID),
    "overwrite the blob": (lambda pull: pull.write({current_blob(pull): "x"}), INVALID),
    "leave out the new blob": (lambda pull: pull.write({blob_path(seal(pull).lock.blob): None}), INVALID),
    "rewrite the history": (
        lambda pull: forge_history(pull, lambda old: (replace(old[0], author="else"), *old[1:])),
        INVALID,
    ),
}


@pytest.mark.parametrize("name", EDITS)
def test_edit_of_the_rules_gets_its_row_alone_and_is_refused_with_code_whoever_approves(pull, name):
    edit, row = EDITS[name]
    edit(pull)
    assert pull.row(review=Review("author")) == row
    if row == INVALID:
        assert pull.row(approved=True) == INVALID
    pull.write(CODE)
    assert pull.row(approved=True) == MIXED


@pytest.mark.parametrize(
    "path",
    ["docs/conf.py", "requirements.txt", "docs/requirements.txt", "tests/data.txt", ".heldout/x.py", "README.py"],
)
def test_what_can_run_is_not_documentation(pull, path):
    seal(pull)
    pull.write({path: "x"})
    assert pull.row() == MIXED


def test_code_renamed_or_linked_as_documentation_is_still_code(pull):
    seal(pull)
    (pull.path / "link.md").symlink_to("shop.py")
    assert pull.row() == MIXED
    (pull.path / "link.md").unlink()
    pull.git("mv", "shop.py", "shop.md")
    assert pull.row() == MIXED


def test_submodule_named_as_documentation_is_still_code(pull):
    seal(pull)
    (pull.path / "vendor.md").mkdir()
    pull.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor.md")
    assert pull.row() == MIXED


def test_other_settings_are_not_documentation(pull):
    pull.write({".heldout.yml": "mutation: {exclude: ['*']}"})
    assert pull.row() == "untouched"
    seal(pull)
    assert pull.row() == MIXED


def test_deleting_the_config_changes_the_policy(pull):
    pull.with_policy("gate: {gap: 0.2}")
    pull.write({".heldout.yml": None, **CODE})
    assert pull.row() == MIXED


def test_config_that_would_break_the_base_is_an_error(pull):
    pull.write({".heldout.yml": "hiden: {}"})
    with pytest.raises(UsageError, match="Did you mean `hidden`"):
        pull.judge()


@pytest.mark.parametrize(
    ("login", "commit", "role"),
    [("owner", "HEAD~", "admin"), ("Author", "HEAD", "admin"), ("writer", "HEAD", "write")],
    ids=["earlier commit", "the author", "not a maintainer"],
)
def test_approval_that_does_not_count(pull, login, commit, role):
    seal(pull, {"test_secret.py": EASY}, "Why")
    pull.commit()
    pull.commit({"README.md": "Later"})
    assert pull.row(review=Review("author", (Approval(login, pull.git("rev-parse", commit), role),))) == UNAPPROVED


def test_one_maintainer_is_not_two_approvals(pull):
    pull.with_policy("hidden: {approvals: 2}")
    seal(pull, {"test_secret.py": EASY}, "Why")
    head = pull.commit()
    twice = (Approval("owner", head, "admin"), Approval("OWNER", head, "admin"))
    assert "has 1 approval" in pull.judge(review=Review("author", twice)).refusals[0].message
    assert pull.row(review=Review("author", (*twice, Approval("second", head, "maintain")))) == "amendment"


def test_approved_amendment_still_needs_a_reason_of_its_own(pull):
    pull.on_main(lambda: seal(pull, reason="An earlier reason"))
    pull.git("merge", "-q", "main")
    seal(pull, {"test_secret.py": EASY})
    assert "--reason" in pull.judge(approved=True).refusals[0].message
    seal(pull, reason="Given late")
    assert pull.row(approved=True) == "amendment"


def test_blank_reason_is_no_reason(pull):
    seal(pull, {"test_secret.py": EASY}, " \n")
    assert pull.row(approved=True) == UNAPPROVED


def test_new_set_without_its_blob_is_invalid_even_when_approved(pull):
    pull.write({blob_path(open_editor(pull).start(Key.generate()).lock.blob): None})
    assert pull.row(approved=True, keys=None) == INVALID


def test_without_the_key_nobody_acts_for_a_sole_maintainer(pull):
    pull.with_policy(SOLO)
    pull.write({".heldout.yml": "hidden: {approvals: 0, evaluations: 999}"})
    assert pull.row() == UNAPPROVED
    open_editor(pull).start(Key.generate())
    assert pull.row() == UNAPPROVED_RESET
    remove_folder(pull)
    pull.write({".heldout/removed.json": '{"format": 1}'})
    assert pull.row() == UNAPPROVED_RESET


@pytest.mark.parametrize(
    ("sign", "row"),
    [
        (lambda pull: seal(pull, reason="Why"), UNAPPROVED),
        (lambda pull: open_editor(pull).start(KEY), UNAPPROVED_RESET),
    ],
    ids=["amendment", "new set"],
)
def test_policy_edit_cannot_ride_on_a_sole_maintainers_seal(pull, sign, row):
    pull.with_policy(SOLO)
    sign(pull)
    pull.write({".heldout.yml": "hidden: {approvals: 0, evaluations: 999}"})
    assert pull.row() == row


def test_sole_maintainers_earlier_set_and_removal_cannot_be_played_back(pull):
    note = open_editor(pull).lock().removal_note(KEY)
    pull.on_main(lambda: open_editor(pull).start(KEY))
    pull.with_policy(SOLO)
    pull.git("checkout", "first-set", "--", LOCK_FILE)
    assert pull.row() == UNAPPROVED_RESET
    pull.write({LOCK_FILE: None, ".heldout/removed.json": note})
    assert pull.row() == UNAPPROVED_RESET


def test_replaced_key_signs_nothing_even_while_both_are_held(pull):
    new = Key.generate()
    both = Keys((KEY, new))
    pull.env["HELDOUT_KEY"] = both.text()

    def seal_to(key):
        version = open_editor(pull).current()
        open_editor(pull).save(version, version.cases, key=key)

    pull.on_main(lambda: seal_to(new))
    pull.git("merge", "-q", "main")
    seal_to(KEY)
    assert pull.row(keys=both) == INVALID


def test_rollback_hidden_behind_two_merge_bases_is_seen(pull):
    """The diff starts at one merge base, whose lock the head has. The merge would bring that lock back."""
    old_lock = (pull.path / LOCK_FILE).read_bytes()
    seal(pull, {"test_secret_new.py": CASE})
    newer = pull.commit()
    pull.branch("side", "main")
    pull.write({"other.py": ""})
    pull.git("add", "-A")
    with pytest.MonkeyPatch.context() as patch:  # git picks the later of two merge bases
        patch.setenv("GIT_COMMITTER_DATE", "2090-01-01T00:00:00Z")
        side = pull.commit()
    pull.on_main(lambda: (pull.git("merge", "-q", newer), pull.git("merge", "-q", "--no-edit", side)))
    pull.git("merge", "-q", "--no-edit", "-s", "ours", newer)
    pull.commit(CODE)
    assert (pull.path / LOCK_FILE).read_bytes() == old_lock
    assert pull.git("diff", "--name-only", "main...side") == "shop.py"
    assert pull.row() == MIXED


def test_changed_lock_without_a_key_is_not_a_pass(pull):
    seal(pull)
    assert pull.row(keys=None) == "unverified hidden_not_run"


def test_wrong_key_is_an_error_and_not_the_authors_fault(pull):
    seal(pull)
    with pytest.raises(KeyProblem):
        pull.judge(keys=Keys((Key.generate(),)))


def test_store_that_is_down_is_an_error(pull):
    pull.git("init", "-q", "--bare", "../store")
    pull.with_policy("hidden: {store: {kind: git, url: ../store}}")
    pull.on_main(lambda: seal(pull))
    pull.git("merge", "-q", "main")
    seal(pull, {"test_secret_new.py": CASE})
    assert pull.row() == "routine"
    shutil.rmtree(pull.path.parent / "store")
    with pytest.raises(StoreDown):
        pull.judge()


@pytest.mark.parametrize(("signed", "row"), [(False, INVALID), (True, UNAPPROVED)])
def test_store_that_only_the_pull_request_names_is_not_contacted(pull, signed, row):
    pull.env["VAULT_TOKEN"] = "dummy"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        lock = replace(seal(pull).lock, store=StoreConfig("vault", f"http://127.0.0.1:{listener.getsockname()[1]}"))
        pull.write({LOCK_FILE: (lock.signed_with(KEY) if signed else lock).render()})
        assert pull.row() == row
        repo = Repo(pull.path)
        change = change_between(repo, repo.resolve("main"), repo.resolve("HEAD"))
        assert proposed_set(repo, change, KEYS, pull.env) is None
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_pull_requests_own_set_is_read_only_if_it_is_authentic(pull):
    def proposed():
        repo, head = Repo(pull.path), pull.commit()
        return proposed_set(repo, change_between(repo, repo.resolve("main"), head), KEYS, pull.env)

    seal(pull, {"test_secret.py": EASY})
    assert proposed().active == {"test_secret.py": EASY.encode()}
    edit_lock(pull, policy="0" * 64)
    assert proposed() is None


def test_damaged_lock_on_the_base_is_not_taken_for_no_lock(pull):
    pull.on_main(lambda: link_lock(pull))
    pull.git("merge", "-q", "main")
    pull.write({".heldout.yml": SOLO})
    with pytest.raises(MeasureError, match="not a plain file"):
        pull.judge()
