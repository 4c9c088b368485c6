import pytest

from heldout.mutation.generate.source import SourceText


@pytest.mark.parametrize(
    "head",
    [b"", b"\xef\xbb\xbf", b"# coding: latin-1\r\n# \xe9\r", b"# coding: cp932\n# \xfa\x54\n"],
    ids=["plain", "byte order mark", "line endings", "character with two spellings"],
)
def test_edits_in_any_order_leave_every_other_byte(head):
    source = SourceText.decode(head + b"a = 1 + 2\n")
    at = source.text.index("a = 1")
    edits = [(at + 8, at + 9, "20"), (at, at + 1, "total"), (at + 4, at + 4, "-"), (at + 4, at + 5, "")]
    assert source.edited(edits) == head + b"total = - + 20\n"


def test_edit_is_right_in_an_encoding_whose_spellings_differ_in_length():
    source = SourceText.decode(b"# coding: utf-7\n+AGE- = 1\n")
    at = source.text.index("1")
    assert source.edited([(at, at + 1, "2")]).decode("utf-7").endswith("\na = 2\n")


def test_bytes_that_are_not_valid_are_written_back():
    assert SourceText.decode_as(b"a # \xff", "utf-8").edited([(0, 1, "b")]) == b"b # \xff"


def test_edits_that_overlap_are_refused():
    with pytest.raises(ValueError, match="overlap"):
        SourceText.decode(b"abc").edited([(0, 2, ""), (1, 3, "")])
