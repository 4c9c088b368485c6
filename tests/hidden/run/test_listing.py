import codecs

import pytest

from heldout.errors import PrivateError
from heldout.hidden.cases.catalog import altered_cases, list_cases
from heldout.hidden.results import Kind, Label
from support.sets import as_bytes

CASES = """\
cases:
  - name: crème brûlée
    call: shop.money:to_cents
    args: ["2.665"]
    expect: 266
    category: rounding
  - name: prints
    command: shop --version
    stdout: |
      shop 1
"""
TESTS = """
    import unittest
    import pytest

    HINT = "See the docs."
    pytestmark = [pytest.mark.heldout(category="money")]
    tied = pytest.mark.heldout(issue=4)

    @pytest.fixture
    def test_data(): ...

    @tied
    def test_plain(): ...

    @pytest.mark.heldout(category="tax")
    class TestTax:
        @pytest.mark.heldout(hint=HINT)
        def test_rate(self): ...

    class Old(unittest.TestCase):
        def test_style(self): ...

    class Helper:
        def test_nothing(self): ...
"""


def listed(files):
    return list_cases(as_bytes(files))


def test_pytest_cases_are_listed_with_the_nearest_labels():
    assert {case.id: case.label for case in listed({"test_a.py": TESTS, "helpers.py": "def test_x(): ..."})} == {
        "test_a.py::test_plain": Label("money", None, 4),
        "test_a.py::TestTax::test_rate": Label("tax", "See the docs."),
        "test_a.py::Old::test_style": Label("money"),
    }


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + CASES.encode(),
        CASES.replace("\n", "\r\n").encode(),
        CASES.encode("utf-16"),
        f"\n# cases\n---\n{CASES}\n\n".encode(),
    ],
    ids=["bom", "crlf", "utf-16", "padded"],
)
def test_file_as_an_editor_saves_it_gives_the_same_cases(saved):
    clean = listed({"a.yml": CASES})
    assert [(case.id, case.kind) for case in clean] == [
        ("a.yml::crème brûlée", Kind.DATA),
        ("a.yml::prints", Kind.DATA),
    ]
    assert listed({"a.yml": saved}) == clean


def test_yaml_ending_is_data_unless_it_holds_cases():
    assert [case.file for case in listed({"a.yaml": CASES, "prices.yaml": "tea: 2"})] == ["a.yaml", "a.yaml"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("call: 'a:b', expected: 1", "line 3: `cases[1].expected`: unknown key. Did you mean `expect`?"),
        ("call: 'a:b'", "a case needs a `call` with `expect`, `raises` or `oracle`"),
        ("expect: 1", "a case needs a `call`"),
        ("call: a.b, expect: 1", "`cases[1].call`: write this as `package.module:name`"),
        ("call: 'a:b', expect: 1, raises: KeyError", "`cases[1].expect`: this does not go with `raises`"),
        ("call: 'a:b', expect: 1, expect: 2", "line 3: `expect` is already set"),
        ("call: 'a:b', expect: {1: a, true: b}", "line 3: two keys here are equal in Python"),
        ("call: 'a:b', args: 5, expect: 1", "`cases[1].args`: should be a list"),
        ("call: 'a:b', kwargs: {1: 2}, expect: 1", "every name must be text"),
        ("call: 'a:b', expect: None", "write `null` for Python's None"),
        ("call: 'a:b', expect: !tupel [1]", "Did you mean `!tuple`?"),
        ("call: 'a:b', expect: !tuple 1", "`!tuple`: it takes a list"),
        ("call: 'a:b', expect: !decimal one", "this is not a `!decimal`"),
        ("call: 'a:b', expect: !set [[1]]", "unhashable type: 'list'"),
        ("call: 'a:b', expect: !!python/name:os.system ''", "line 3: not valid YAML"),
        ("call: 'a:b', expect: 1, tolerance: .nan", "`cases[1].tolerance`"),
        ("call: 'a:b', raises: 'KeyError(1)'", "give only the exception's name"),
        ("call: 'a:b', raises: null", "`cases[1].raises`: this is empty"),
        ("call: 'a:b', expect: 1, issue: '#4'", "`cases[1].issue`: should be a valid integer"),
        ("call: 'a:b', oracle: 'ref:b'", "the hidden folder has no ref.py"),
        ("command: 'shop \"open'", "no closing quotation"),
        ("command: [shop, 5]", "`cases[1].command`: should be text, or a list of texts"),
        ("command: shop, files: {../x: ''}", "give a plain path inside"),
    ],
)
def test_mistake_in_a_case_is_named_with_its_line(entry, message):
    with pytest.raises(PrivateError) as raised:
        listed({"a.yml": f"cases:\n- {{name: first, command: shop}}\n- {{name: second, {entry} }}\n"})
    assert raised.value.private.startswith("a.yml, line 3: ")
    assert message in raised.value.private


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.yml": "- name: a"}, "a file of cases begins with `cases:`"),
        ({"a.yml": "cases:\n- name:\xa0a\n  command: b"}, "Line 2 has a no-break space"),
        ({"a.yml": "```yaml\ncases: []\n```"}, "Remove the Markdown fence"),
        ({"a.yml": "cases:\n- name: a\n  command: b\n  issue: #42"}, "line 4: `cases[0].issue`: give the number alone"),
        ({"a.yml": "cases: [{name: 404, command: b}]"}, "should be a valid string. Put it in quotes."),
        ({"a.yml": "cases: [{name: a, command: b, timeout: '5'}]"}, "valid number. Write it without quotes."),
        ({"a.yml": "cases: [{name: , command: b}]"}, "should be a valid string. It is empty."),
        ({"a.yml": "case: []"}, "Did you mean `cases`?"),
        ({"a.yml": "cases:\n- {name: a, command: b}\n- {name: a, command: c}"}, "line 2 has a case of this name"),
        ({"test_a.py": "\n\n".join(["x = 1", "def test_a(:"])}, "test_a.py, line 3: heldout's Python cannot parse"),
        ({"test_a.py": "pytestmark = pytest.mark.heldout(catgory='a')"}, "Did you mean `category`?"),
        ({"test_a.py": "pytestmark = pytest.mark.heldout(hint=f'{secret}')"}, "needs a string for `hint`"),
        (
            {"a.yml": "cases: [{name: a, call: 'a:b', oracle: 'ref:b'}]", "ref.py": "", "test_a.py": "import ref"},
            "test_a.py imports the reference ref.py",
        ),
    ],
)
def test_mistake_in_a_file_is_named(files, message):
    with pytest.raises(PrivateError) as raised:
        listed(files)
    assert message in raised.value.private


@pytest.mark.parametrize(
    ("edit", "altered"),
    [
        ({"test_a.py": TESTS + "\n    def test_new(): ...\n"}, set()),
        ({"test_a.py": TESTS.replace("\n", "\r\n").replace("\r\n    ", "\r\n").lstrip().encode()}, set()),
        ({"a.yml": CASES.replace("rounding", "money")}, set()),
        ({"test_a.py": TESTS.replace("test_plain(): ...", "test_plain(): pass")}, {"test_plain"}),
        ({"helpers.py": "DISARM = 1"}, {"test_plain", "TestTax::test_rate", "Old::test_style"}),
        ({"a.yml": CASES.replace("266", "266.0")}, {"crème brûlée"}),
        ({"a.yml": None}, {"crème brûlée", "prints"}),
    ],
)
def test_case_is_altered_by_its_own_text_and_by_what_it_can_use(edit, altered):
    files = {"test_a.py": TESTS, "a.yml": CASES}
    assert {id.partition("::")[2] for id in altered_cases(listed(files), listed(files | edit))} == altered
