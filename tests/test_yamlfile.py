import pytest

from heldout.errors import UsageError
from heldout.yamlfile import read_yaml


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a: 29\t# ten kilos\n", 29),
        ("a:\t29\t\n", 29),
        ("\t# a note\n\t\na: 'x'\t# another\n", "x"),
        ("a: [1,\t2]\t\r\n", [1, 2]),
        ("a: one\ttwo\t\n  three\n", "one\ttwo three"),
        ("a:\n-\t1\n", [1]),
    ],
)
def test_tab_is_white_space_wherever_it_is_not_indentation(text, value):
    assert read_yaml(text.encode(), "f").data == {"a": value}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:\n\tb: 1\n", "line 2: .* Indent with spaces"),
        ("a: 1\n---\na: 2\n", "line 2: a second document starts here"),
        ("a: &x 1\nb: &x 2\n", "line 2: not valid YAML: found duplicate anchor 'x'."),
        (f"a: [&x {'x' * 100_000}{', *x' * 200}]", "more than 10,000,000 characters once its aliases are expanded"),
        (f"a: &x [{'*x, ' * 5000}]", "more than 1,000,000 values"),
    ],
    ids=["indentation", "documents", "anchors", "long alias", "alias of itself"],
)
def test_fault_gets_a_whole_sentence(text, message):
    with pytest.raises(UsageError, match=message):
        read_yaml(text.encode(), "f")
