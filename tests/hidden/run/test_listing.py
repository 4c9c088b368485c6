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


STEPS = """\
cases:
- name: a
  steps:
  - {call: "shop:Till", as: till, enter: true}
  - {%s }
  - {get: till.balance, expect: 1}
"""


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("call: till.pay, expcet: 1", "`cases[0].steps[1].expcet`: unknown key. Did you mean `expect`?"),
        ("call: till.pay, name: paid", "`cases[0].steps[1].name`: unknown key."),
        ("expect: 1", "a step needs `call`, `get`, `set` or `exit`"),
        ("call: til.pay", "no earlier step has `as: til`. Did you mean `till`?"),
        ("call: shop.pay", "To import it, write `package.module:name`"),
        ("call: own.pay, as: own", "no earlier step has `as: own`"),
        ("call: 'till.pay(1)'", "after it only `.attribute` or `[key]`"),
        ("call: ':pay'", "write `package.module:name`"),
        ("call: null", "`cases[0].steps[1].call`: this is empty"),
        ("call: till.pay, get: till.paid", "`cases[0].steps[1].get`: this does not go with `call`"),
        ("get: till.paid, args: [1]", "this does not go with `get`"),
        ("call: till.pay, expect: null, raises: KeyError", "a step that raises has no result"),
        ("call: till.pay, as: paid, raises: KeyError", "a step that raises has no result"),
        ("call: till.pay, message: late", "this needs `raises`"),
        ("call: till.pay, tolerance: 1", "this needs `expect`"),
        ("call: till.pay, args: 5", "should be a list"),
        ("call: till.pay, as: a.b", "give one word"),
        ("call: till.pay, args: [[!ref card ]]", "`cases[0].steps[1].args`: no earlier step has `as: card`"),
        ("call: till.pay, args: [!format '/{card.id}']", "no earlier step has `as: card`"),
        ("call: till.pay, args: [!format '/{till.id:03}']", "`!format`: give an earlier `as`"),
        ("call: till.pay, args: [!format '/{till']", "`!format`: expected '}'"),
        ("call: till.pay, args: [!ref till[0]]", "put quotes around text that holds a bracket"),
        ("call: till.pay, args: [!ref 'till.total()']", "`!ref`: give an earlier `as`"),
        ("call: till.pay, args: [!ref [till]]", "`!ref`: it takes text"),
        ("call: till.pay, args: [!partial {a: 1}]", "only under `expect`"),
        ("call: till.pay, expect: [!ref till.paid ]", "the code would supply its own answer"),
        ("call: till.pay, expect: !partial {}", "it names nothing to compare"),
        ("call: till.pay, expect: !object {}", "it names nothing to compare"),
        ("set: till.paid", "give the value under `to`"),
        ("set: till, to: 1", "Only `as` binds a name"),
        ("exit: door", "no step with `enter: true` and `as: door` is still open"),
    ],
)
def test_mistake_in_a_step_is_named_with_its_line(step, message):
    with pytest.raises(PrivateError) as raised:
        listed({"a.yml": STEPS % step})
    assert raised.value.private.startswith("a.yml, line 5: ")
    assert message in raised.value.private


ORACLE = "name: a, call: 'a:B', oracle: 'ref:B'"
CHECK = "{get: 'a:b', expect: 1}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cases: [{name: a, steps: [{call: 'a:b'}]}]", "no step has `expect` or `raises`"),
        (f"setup: [{CHECK}]\ncases: [{{name: a, steps: [{{call: 'a:b'}}]}}]", "no step has `expect` or `raises`"),
        ("cases: [{name: a, steps: []}]", "`cases[0].steps`: this is empty"),
        (f"cases: [{{name: a, steps: [{CHECK}], expect: 1}}]", "`cases[0].expect`: this does not go with `steps`"),
        (f"setup: [{CHECK}]\ncases: [{{name: a, command: b}}]", "the file has none"),
        ("setup: [{get: b}]\ncases: []", "line 1: `setup[0].get`: no earlier step"),
        ("cases: [{name: a, call: 'a:b', args: [!ref b ], expect: 1}]", "only a case with `steps` has earlier results"),
        (STEPS % "get: till.lock, enter: true }\n  - {exit: till", "line 6: `cases[0].steps[2].exit`: `till.lock` was"),
        (f"cases: [{{name: a, steps: [&s {CHECK}{', *s' * 1000}]}}]", "at most 1000 items"),
        (
            f"setup: [&s {CHECK}{', *s' * 999}]\ncases: [&c {{name: a, steps: [*s]}}{', *c' * 99}]",
            "more than 100,000 steps in all",
        ),
        (f"cases: [{{{ORACLE}, clock: now}}]", "list the methods to call"),
        (f"cases: [{{{ORACLE}, methods: ['get()']}}]", "give only the name of a method"),
        (f"cases: [{{{ORACLE}, methods: [get], examples: 10000}}]", "may be at most 100,000"),
    ],
    ids=lambda value: value[:40],
)
def test_mistake_in_a_case_with_steps_is_named(text, message):
    with pytest.raises(PrivateError) as raised:
        listed({"a.yml": text, "ref.py": ""})
    assert message in raised.value.private


@pytest.mark.parametrize(
    ("other", "altered"),
    [
        (STEPS % "args: [1], call: till.pay", False),
        (STEPS % "call: till.pay, args: [true]", True),
        (STEPS % "call: till.pay, args: [1], expect: null", True),
        (STEPS % "call: till.pay, args: [!ref till ]", True),
        ("setup: [{call: 'a:b'}]\n" + STEPS % "call: till.pay, args: [1]", True),
    ],
)
def test_case_is_altered_by_its_steps_and_by_the_files_setup(other, altered):
    before = listed({"a.yml": STEPS % "call: till.pay, args: [1]"})
    assert bool(altered_cases(before, listed({"a.yml": other}))) is altered
