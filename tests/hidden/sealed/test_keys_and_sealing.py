import json
import subprocess

import pyrage
import pytest

from heldout.errors import UsageError
from heldout.hidden.sealed.keys import Key, Keys, load_keys
from heldout.hidden.sealed.sealing import SealBroken, seal, unseal
from support.needs import program
from support.sets import KEY, KEYS

OTHER = Key.generate()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", " ", "\n\n"])
def test_key_file_is_read_however_it_was_saved(tmp_path, encoding, newline):
    both = Keys((KEY, OTHER))
    (tmp_path / "clé").write_bytes(("# André's\n" + both.text()).replace("\n", newline).encode(encoding))
    assert load_keys({"HELDOUT_KEY_FILE": str(tmp_path / "clé")}) == both


def test_blank_secret_is_no_key():
    assert load_keys({"HELDOUT_KEY": " \n", "HELDOUT_KEY_FILE": ""}) is None


def test_both_variables_count_and_a_repeated_key_counts_once(tmp_path):
    (tmp_path / "key").write_text(Keys((OTHER, KEY)).text())
    assert load_keys({"HELDOUT_KEY": KEY.secret, "HELDOUT_KEY_FILE": str(tmp_path / "key")}).held == (KEY, OTHER)


@pytest.mark.parametrize(
    ("env", "said"),
    [
        ({"HELDOUT_KEY": KEY.secret[:-3]}, "cut short or mistyped"),
        ({"HELDOUT_KEY": "/home/me/key.txt"}, "use HELDOUT_KEY_FILE"),
        ({"HELDOUT_KEY": "AGE-SECRET-KEY-PQ-1ABC"}, "post-quantum"),
        ({"HELDOUT_KEY_FILE": KEY.secret}, "in place of a file's path"),
        ({"HELDOUT_KEY_FILE": "no/such/file"}, "Cannot read the key file no/such/file"),
    ],
    ids=["cut", "path", "post-quantum", "key-as-path", "no-file"],
)
def test_bad_key_is_named_and_never_quoted(env, said):
    with pytest.raises(UsageError, match=said) as error:
        load_keys(env)
    assert KEY.secret[20:40] not in str(error.value)


def test_key_does_not_show_in_a_repr():
    assert KEY.secret[20:40] not in repr(KEYS)


@pytest.mark.parametrize("content", [b"", b"\0\0", b"a\nb\0", b"x" * 4096, b"x" * 4097], ids=len)
def test_either_key_opens_what_was_sealed_to_both(content):
    sealed = seal(Keys((KEY, OTHER)), content, "note")
    assert unseal(KEYS, sealed, "note") == unseal(Keys((OTHER,)), sealed, "note") == content


def test_size_shows_only_the_number_of_blocks():
    def payload(length):  # age pads its own header at random
        return len(seal(KEYS, b"x" * length, "note").partition(b"\n--- ")[2])

    assert payload(0) == payload(10) == payload(4096) == payload(4097) - 4096


def test_other_key_other_purpose_and_damage_are_refused():
    sealed = seal(KEYS, b"content", "note")
    flipped = sealed[:-1] + bytes([sealed[-1] ^ 1])
    for keys, blob, purpose in [
        (Keys((OTHER,)), sealed, "note"),
        (KEYS, sealed, "report"),
        (KEYS, flipped, "note"),
        (KEYS, sealed[:-20], "note"),
        (KEYS, b"", "note"),
    ]:
        with pytest.raises(SealBroken):
            unseal(keys, blob, purpose)


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ({"format": 1, "length": 1, "signatures": [OTHER.sign("note", b"x")]}, "that a holder of the key sealed"),
        ({"format": 1, "length": "1"}, "that a holder of the key sealed"),
        ([], "that a holder of the key sealed"),
        ({"format": 2}, "format 2, which needs another release"),
    ],
)
def test_encrypting_to_the_public_key_is_not_sealing(header, said):
    forged = pyrage.encrypt(json.dumps(header).encode() + b"\nx", [KEY.identity.to_public()])
    with pytest.raises(SealBroken, match=said):
        unseal(KEYS, forged, "note")


def test_the_age_command_reads_the_key_file_and_the_sealed_bytes(tmp_path):
    (tmp_path / "key").write_text(KEYS.text())
    command = [program("age"), "--decrypt", "-i", tmp_path / "key"]
    plain = subprocess.run(command, input=seal(KEYS, b"content", "note"), capture_output=True, check=True).stdout
    assert plain.split(b"\n", 1)[1].rstrip(b"\0") == b"content"
