import json
from pathlib import Path

import pytest

from heldout.behaviour.grow.destination import Destination
from heldout.behaviour.grow.grown_file import GrownFile
from heldout.behaviour.grow.refuted import RefutedProperties
from heldout.behaviour.reading import File
from heldout.errors import UsageError
from heldout.git.repo import PRIVATE_MARKER
from heldout.model.grow import Claim, GrownTest

SCARS = Path(__file__).parent / "fixtures/scars_1.json"


def pinned(name, *imports):
    return GrownTest(f"test_{name}", Claim.PINNED, imports, f'def test_{name}():\n    assert {name}() == "é"\n', ())


FIRST, SECOND = pinned("one", "from shop import one"), pinned("two", "from shop import two", "import datetime")


def test_growing_twice_gives_the_file_that_growing_once_would():
    assert GrownFile(GrownFile().extended([FIRST])).extended([FIRST, SECOND]) == GrownFile().extended([FIRST, SECOND])
    assert b'"""\n\nimport datetime\n\nfrom shop import one, two\n\n\ndef test_one' in GrownFile().extended(
        [FIRST, SECOND]
    )


def test_the_users_edits_to_a_grown_file_stay():
    edited = GrownFile().extended([FIRST]).replace(b"import one", b"import one  # mine") + b"\n# and a note\n"
    extended = GrownFile(edited).extended([SECOND])
    assert set(edited.splitlines()) < set(extended.splitlines())
    assert b"from shop import two\n" in extended


@pytest.mark.parametrize(("start", "newline", "end"), [(b"\xef\xbb\xbf", b"\n", b""), (b"", b"\r\n", b"\r\n\r\n")])
def test_a_grown_file_may_be_saved_by_any_editor(start, newline, end):
    saved = start + GrownFile().extended([FIRST]).replace(b"\n", newline) + end
    assert GrownFile(saved).extended([SECOND]) == GrownFile().extended([FIRST, SECOND]).replace(b"\n", newline)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"def test_mine(): ...\n", "heldout did not grow it"),
        (b"\xff\xfe", "not valid Python"),
        (GrownFile().extended([FIRST]) + b"def (", "not valid Python"),
    ],
)
def test_any_other_file_is_never_written_over(content, complaint):
    with pytest.raises(UsageError, match=complaint):
        GrownFile(content, "test_x.py")


def test_a_file_among_hidden_cases_is_for_the_reserve_without_being_told(tmp_path):
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases" / PRIVATE_MARKER).touch()
    hidden = Destination.of(tmp_path / "cases/reserve/test_x.py", tmp_path, reserve=False)
    public = Destination.of(tmp_path / "tests/test_x.py", tmp_path, reserve=False)
    assert (hidden.reserve, hidden.path, public.reserve, public.path) == (True, None, False, "tests/test_x.py")


def test_scars_of_format_1_are_read():
    check = "if True:\n    assert double(n) <= 10\n    applied = True"
    assert RefutedProperties(SCARS).has("shop:double", "0123456789abcdef", check)
    assert not RefutedProperties(SCARS).has("shop:double", "another function", check)


def test_scars_of_a_later_format_say_what_to_do(tmp_path):
    (tmp_path / "scars.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(UsageError, match=r"needs another release.*--no-cache"):
        RefutedProperties(tmp_path / "scars.json")


def test_damaged_scars_are_a_miss(tmp_path):
    (tmp_path / "scars.json").write_bytes(SCARS.read_bytes()[:-9])
    assert not RefutedProperties(tmp_path / "scars.json").has("shop:double", "0123456789abcdef", "check")


def test_a_function_is_unchanged_by_moving_or_by_comments():
    def digest(text, line):
        return File(text.encode()).digest(line)

    original = digest("def f(n):\n    return n\n", 1)
    assert digest("x = 1\ndef f(n):\n    return n  # why\n", 2) == original
    assert digest("def f(n):\n    return -n\n", 1) != original
