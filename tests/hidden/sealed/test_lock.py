"""The lock alone, with no repository and no blob."""

import json
from dataclasses import replace

import pytest

from heldout.config import Config, parse_config
from heldout.config.gate import GateConfig
from heldout.config.hidden import HiddenConfig, RotationConfig, StoreConfig
from heldout.config.mutation import MutationConfig
from heldout.hidden.sealed.keys import Key, KeyProblem, Keys
from heldout.hidden.sealed.lock import Lock, LockInvalid, parse_lock, policy_digest, signs_policy
from support.sets import KEY, KEYS

OTHER = Key.generate()
FIRST = Lock("1" * 16, "2" * 64, None, None, StoreConfig(), "3" * 64).signed_with(KEY)
LATER = replace(FIRST, parent="4" * 64, replaces="5" * 64, store=StoreConfig("git", "../store")).signed_with(KEY)


def written(**values):
    return json.dumps({**json.loads(LATER.render()), **values}).encode()


@pytest.mark.parametrize("lock", [FIRST, LATER])
def test_lock_reads_back_and_names_the_key_that_signed_it(lock):
    assert parse_lock(lock.render()) == lock
    assert lock.authenticate(Keys((OTHER, KEY))) == KEY


def test_wrong_key_is_told_from_a_changed_lock():
    with pytest.raises(KeyProblem, match=f"sealed to key {KEY.id}, and the key given is {OTHER.id}"):
        FIRST.authenticate(Keys((OTHER,)))
    with pytest.raises(LockInvalid, match="changed after it was signed"):
        replace(FIRST, store=LATER.store).authenticate(KEYS)


def test_removal_note_holds_for_one_version_and_one_key():
    notes = (FIRST.removal_note(KEY), FIRST.removal_note(OTHER), replace(FIRST, blob="6" * 64).removal_note(KEY))
    assert len({json.loads(note)["signature"] for note in notes}) == 3


@pytest.mark.parametrize("name", ["set_id", "key", "blob", "parent", "replaces", "policy", "signature"])
def test_field_of_the_wrong_shape_is_damage_before_any_key_is_used(name):
    """The guard judges a new set's lock without a key, and a blob's name becomes a path."""
    good = getattr(LATER, name)
    for value in (good[1:], good + "0", "../" + good[3:], *([] if name in ("parent", "replaces") else [None])):
        with pytest.raises(LockInvalid, match="is damaged"):
            parse_lock(written(**{name: value}))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"{\n<<<<<<< HEAD\n=======\n>>>>>>> main\n}", "has a merge conflict"),
        (written(format=0), "has format 0,"),
        (written(format=999), "has format 999,"),
        (written(format=1000), "is damaged"),
        (written(format=-1), "is damaged"),
        (written(format="@everyone"), "is damaged"),
        (written(format=2.5), "is damaged"),
        (written(store={}), "is damaged"),
        (written() + b" " * 70_000, "is damaged"),
        (b"[" * 5000, "is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_lock_gets_its_own_message_which_quotes_only_a_small_number(content, said):
    with pytest.raises(LockInvalid, match=said):
        parse_lock(content)


def test_policy_digest_follows_the_rules_and_nothing_else():
    policies = (
        Config(),
        Config(gate=GateConfig(gap=0.2)),
        Config(hidden=HiddenConfig(approvals=0)),
        Config(hidden=HiddenConfig(rotation=RotationConfig(days=1))),
        Config(hidden=HiddenConfig(rotation=RotationConfig(days=2))),
    )
    assert len(set(map(policy_digest, policies))) == len(policies)
    assert policy_digest(Config(mutation=MutationConfig(budget=1))) == policy_digest(Config())


def test_lock_that_signed_only_the_hidden_and_gate_sections_still_vouches_for_a_change_of_those():
    was = parse_config(b"gate: {mutation_score: 0.5}\nmutation: {budget: 9}")
    raised, widened = (
        parse_config(b"gate: {mutation_score: 0.6}\nmutation: {budget: %d}" % budget) for budget in (9, 10)
    )
    lock = Lock("", "", None, None, StoreConfig(), policy_digest(parse_config(b"gate: {mutation_score: 0.6}")))
    assert (signs_policy(lock, was, raised), signs_policy(lock, was, widened)) == (True, False)
