"""What each format wrote still opens. The fixture's key was made for it and protects nothing."""

import json
import shutil
import zlib
from pathlib import Path

import pytest

from heldout.config import parse_config
from heldout.hidden.edit.folder import read_origin
from heldout.hidden.sealed.contents import CalibrationFinding, next_seed
from heldout.hidden.sealed.keys import KeyProblem, parse_keys
from heldout.hidden.sealed.lock import BLOBS, LOCK_FILE, REMOVAL_FILE, LockInvalid, parse_lock, policy_digest
from heldout.hidden.sealed.sealing import SealBroken, seal, unseal
from heldout.hidden.sealed.versions import seal_set, unseal_set
from support.sets import KEY, KEYS, open_editor

FIXTURE = Path(__file__).parents[2] / "fixtures/hidden_set_1"
LOCK = json.loads((FIXTURE / "heldout/hidden.lock").read_text())
# Kept in lower case: heldout leaves key files out of the copies that it tests in, and so would drop this one.
ITS_KEYS = parse_keys((FIXTURE / "key.txt").read_text().upper(), "the fixture")


@pytest.fixture
def version(checkout):
    shutil.copytree(FIXTURE / "heldout", checkout.path / ".heldout")
    checkout.env["HELDOUT_KEY"] = ITS_KEYS.text()
    return open_editor(checkout).current()


def test_set_opens_with_its_reserve_archive_calibration_and_history(version):
    cases = version.cases
    assert cases.layout.keys() == {"money.yml", "test_new.py", "data.bin", "reserve/test_spare.py"}
    assert cases.active["data.bin"] == bytes(range(256))
    assert [file.path for file in cases.archive] == ["test_old.py"]
    assert cases.calibrated()["money.yml::half a cent"].finding is CalibrationFinding.DISCRIMINATES
    assert cases.calibrated()["test_new.py::test_new"].finding is CalibrationFinding.DISCRIMINATES
    assert [revision.steps[0] for revision in cases.history] == ["start", "addition", "rotation", "calibration"]
    assert cases.history[1].reason == "See “Rounding”"


def test_format_2_opens_with_what_its_amendment_replaced():
    cases = unseal_set((FIXTURE.parent / "hidden_set_2.age").read_bytes(), ITS_KEYS.held[0])
    [amendment] = cases.amendments
    assert (amendment.revision, amendment.before) == (4, {"data.bin": bytes(range(256)), "new.txt": None})
    assert (cases.active["data.bin"], cases.history[4].reason) == (b"", "Empty.")


def test_set_of_format_1_is_sealed_again_whole_in_format_2(version):
    blob = seal_set(version.cases, KEY)
    assert json.loads(zlib.decompress(unseal(KEYS, blob, "hidden set")))["format"] == 2
    assert unseal_set(blob, KEY) == version.cases


def test_folder_marker_keeps_its_meaning(version, tmp_path):
    shutil.copy(FIXTURE / "marker.json", tmp_path / ".heldout-private")
    assert read_origin(tmp_path).blobs == version.blobs


def test_removal_note_and_policy_digest_keep_their_meaning():
    lock = parse_lock((FIXTURE / "heldout/hidden.lock").read_bytes())
    assert lock.removal_note(ITS_KEYS.held[0]) == (FIXTURE / "removed.json").read_bytes()
    assert policy_digest(parse_config((FIXTURE / "heldout.yml").read_bytes())) == lock.policy


def test_files_stay_where_existing_repositories_have_them():
    assert (LOCK_FILE, REMOVAL_FILE, BLOBS) == (".heldout/hidden.lock", ".heldout/removed.json", ".heldout/blobs")


def test_seed_chain_is_fixed():
    assert next_seed("00") == "044b88aa2a035c9dda2a9378967b4a04fa60321aa72689567452d2df63e3ae8e"


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda record: record.update(format=3), "format 3, which needs another release"),
        (lambda record: record["set"].update(novelty=1), "a later release"),
        (lambda record: record["set"]["history"][0].update(novelty=1), "a later release"),
        (lambda record: record["set"]["active"].update({"../x": ""}), "outside its own folder"),
        (lambda record: record["set"]["reserve"].update({"/x": ""}), "outside its own folder"),
    ],
)
def test_set_that_this_release_cannot_keep_whole_is_refused(edit, said):
    blob = (FIXTURE / f"heldout/blobs/{LOCK['blob']}.age").read_bytes()
    record = json.loads(zlib.decompress(unseal(ITS_KEYS, blob, "hidden set")))
    edit(record)
    with pytest.raises(SealBroken, match=said):
        unseal_set(seal(KEYS, zlib.compress(json.dumps(record).encode()), "hidden set"), KEY)


def test_lock_of_an_unknown_format_says_so():
    with pytest.raises(LockInvalid, match="format 2, which needs another release"):
        parse_lock(b'{"format": 2}')


def test_lock_is_authentic_and_is_written_again_byte_for_byte():
    content = (FIXTURE / "heldout/hidden.lock").read_bytes()
    assert parse_lock(content).signed_with(ITS_KEYS.held[0]).render() == content


@pytest.mark.parametrize("name", [*LOCK, "novelty"])
def test_no_part_of_a_lock_can_be_changed_unnoticed(name):
    stores = ({"kind": "git", "url": "x"}, {"kind": []}, {"kind": "git", "url": 5})
    for value in (None, 0, "", [], {}, "../x", "0" * 16, "0" * 64, *stores):
        if value != LOCK.get(name, "absent"):
            with pytest.raises((LockInvalid, KeyProblem)):
                parse_lock(json.dumps({**LOCK, name: value}).encode()).authenticate(ITS_KEYS)
