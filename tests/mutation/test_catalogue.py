"""Which mutants are made, what they are called, and which are set aside as noise."""

import ast
from dataclasses import replace
from pathlib import Path

import pytest

import heldout
from heldout.config.mutation import IgnoreRule, MutationConfig
from heldout.model.mutants import MutantStatus, telling_survivors
from heldout.mutation.generate.noise import RULES
from heldout.mutation.generate.parsing import DoesNotParse
from heldout.mutation.generate.source import mutated_file
from heldout.mutation.run.schedule import spread

MUTMUT = MutationConfig(operators=("mutmut",))
BOTH = MutationConfig(operators=("mutmut", "cosmic-ray"))
ALL = MutationConfig(operators=("mutmut", "cosmic-ray", "statements"))


@pytest.fixture
def mutants(mutants):
    """mutmut's, unless a test asks for others."""
    return lambda text, config=MUTMUT, **options: mutants(text, config, **options)


def test_a_mutant_replaces_the_fewest_whole_tokens(mutants):
    found = mutants("def refund(paid, asked):\n    return asked > paid or asked is None\n")
    assert [(m.function, m.operator, m.start.column, m.end.column, m.original, m.replacement) for m in found] == [
        ("refund", "comparison", 18, 19, ">", ">="),
        ("refund", "boolean", 25, 27, "or", "and"),
        ("refund", "comparison", 34, 36, "is", "is not"),
    ]


@pytest.mark.parametrize("module", ["mutation/shards.py", "mutation/generate/quiet.py"])
def test_every_mutant_of_real_code_compiles_and_is_unlike_the_others(mutants, module):
    content = (Path(heldout.__file__).parent / module).read_bytes()
    found = mutants(content, ALL, exhaustive=True)
    trees = {ast.dump(ast.parse(mutated_file(content, mutant))) for mutant in found}
    assert len(trees) == len({mutant.id for mutant in found}) == len(found) > 100


def test_mutant_that_would_not_compile_is_not_made(mutants):
    found = mutants("for x in y:\n    break\nmatch z:\n    case -1:\n        pass\n")
    assert [(mutant.original, mutant.replacement) for mutant in found] == [("1", "2")]


def test_each_case_of_a_match_is_dropped(mutants):
    code = b"def f(x):\n    match x:\n        case []:\n            return x\n        case _:\n            return ()"
    assert [mutated_file(code, m).count(b"case") for m in mutants(code) if m.operator == "match"] == [1, 1]


def test_only_touched_lines_are_mutated(mutants):
    found = mutants("a = f(\n    1 + x,\n    y,\n)\nb = 2\n", lines=frozenset({3}))
    assert all(mutant.start.line <= 3 <= mutant.end.line for mutant in found)
    assert {mutant.operator for mutant in found} == {"assignment", "argument"}


def test_id_stays_when_other_lines_move_and_tells_twins_apart(mutants):
    code = "def f(x):\n    x += 1\n    x += 1\n    return x\n"
    moved = "import os\r\n\r\n\r\n" + code.replace("return", "print(x)\n    return").replace("\n", "\r\n")
    ids = [mutant.id for mutant in mutants(code)]
    assert len(set(ids)) == len(ids) == 6
    assert [mutant.id for mutant in mutants(moved)][:6] == ids


NOISE = [
    ("a lock, which only a race can miss", "with self._lock:\n    pass"),
    ("only frees a name", "del cycle"),
    ("only starts the base class", "def __init__(self):\n    super().__init__()"),
    ("depends on what is installed", "try:\n    import fast\nexcept ImportError:\n    pass"),
    ("only there to be overridden", "def area(self):\n    raise NotImplementedError"),
    ("a default that is never used", "def f(unread=1):\n    pass"),
    ("logging", 'def f(x):\n    self.logger.info("got %s", x + 1)'),
    ("logging", 'log = logging.getLogger("shop")'),
    ("message wording", 'def f(x):\n    raise ValueError(f"bad {x + 1}" + "!")'),
    ("message wording", 'def f(x):\n    message = "bad"\n    raise ValueError(message)'),
    ("message wording", 'def f(x):\n    assert x, "bad"'),
    ("message wording", 'def f():\n    warnings.warn("old", stacklevel=2)'),
    ("message wording", 'option(help="Say more")'),
    ("type annotation", 'def f(x: Literal["a"] | None): ...'),
    ("type annotation", 'T = TypeVar("T")'),
    ("type annotation", "Number: TypeAlias = int | float"),
    ("type annotation", "Run = Callable[[str | None], int]"),
    ("type annotation", "@overload\ndef f(x=1): ..."),
    ("only for type checkers", "if typing.TYPE_CHECKING:\n    x = 1"),
    ("only run as a script", 'if __name__ == "__main__":\n    main(1)'),
    ("version or package metadata", '__version__ = "1.0a"'),
]


@pytest.mark.parametrize(("reason", "code"), NOISE)
def test_noise_is_listed_with_its_reason_unless_exhaustive(mutants, reason, code):
    config = MUTMUT if mutants(code) else MutationConfig()
    assert {(mutant.status, mutant.reason) for mutant in mutants(code, config)} == {("ignored", reason)}
    assert {mutant.status for mutant in mutants(code, config, exhaustive=True)} == {"not_run"}


PARTLY_NOISE = [
    ("only reaches a message", "report(messages.Unused, a + 1)"),
    ("the same when the two sides are equal", "if a < b:\n    a = b"),
    ("the same when the two sides are equal", "if c and a < b:\n    # Never less.\n    a = b"),
    ("one false value for another", "found = False"),
    ("one false value for another", "found = None, 1\nlast = None"),
    ("only shows whether the callee needs it", "f(a, b)"),
    ("a wait", "get(2, timeout=5)"),
    ("a wait", "async def f():\n    await asyncio.sleep(1)\n    return 2"),
    ("a counter for monitoring", "metrics.hits.inc(1)\na = 2"),
    ("only skips an empty collection", "if self._hooks[KIND]:\n    a = run()"),
]


@pytest.mark.parametrize(("reason", "code"), PARTLY_NOISE)
def test_a_rule_for_part_of_a_statement_leaves_the_rest(mutants, reason, code):
    found = {(mutant.status, mutant.reason) for mutant in mutants(code, MutationConfig())}
    assert found == {("ignored", reason), ("not_run", None)}


# Code with a mutant that is run but kept out of view, and code like it that has none.
DOUBTED = [
    ("the usual encoding", 'a.decode("utf-8")', 'a.decode("latin-1")'),
    ("printed wording", 'click.echo("Done")', "click.echo(total)"),
    ("wording", 'a = "not found here"', 'a = "not_found"'),
    ("an empty default", 'a.get(key, "")', "a.get(key, 30)"),
    ("a row of a long table of words", f"a = {list('abcdefgh')}", f"a = {list('abcdefg')}"),
    ("a defensive test", "if user:\n    a = user.name", "if is_admin:\n    a = name"),
    ("a defensive test", "a = b.c if b else d", "a = c if b else d"),
    ("a defensive test", "a = b.c if b else d", "a = b.c if b else d()"),
    ("the usual encoding", 'a.encode("utf-8")', 'open(a, encoding="utf-8")'),
    ("wording", 'a = "not found: " "key"', 'a = "not" "found"'),
    ("only shown when debugging", "def __repr__(self):\n    return self.a", "def __str__(self):\n    return self.a"),
    ("the name of a temporary file", 'a = tmp_dir / f"x{b}"', 'a = folder / f"x{b}"'),
    ("where a text is cut short", 'if len(a) > 9:\n    a = a[:6] + "..."', "if len(a) > 9:\n    a = a[:9]"),
    ("the number of an enum's member", "class A(Enum):\n    B = 7", "class A(Limits):\n    B = 7"),
    ("a little more time", "timedelta(minutes=5)", "Page(size=5)"),
    ("a little more time", "TOKEN_TTL = 60 * 15", "TOKEN_LENGTH = 60"),
    ("a little more time", "a = time.time() + 900", "a = total() + 900"),
    ("a little more time", "a = now() < end", "a = count() < end"),
    ("the usual default, spelt out", "option(a, default=None)", "option(a, default=3)"),
    ("a placeholder", "State(args=())", "State(args=given)"),
    ("a placeholder", "def __init__(self):\n    self.a = None", "def reset(self):\n    self.a = None"),
    ("only frees a resource", "file.close()", "ticket.close(by)"),
    ("a defensive test", "if user:\n    add(user)", "if public:\n    a.public(b, 'public', public=c)"),
    ("a defensive test", "a = b and b.c", "a = b and c"),
    ("a feature flag", "if settings.FEATURE_NEW:\n    a = b", "if settings.NEW:\n    a = b"),
    ("a cache", "if key in cache:\n    a = b", "if len(cache) > 3:\n    a = b"),
    ("a cache", "cache[key] = a", "saved[key] = a"),
    ("a cache", "lru_cache(8)", "retry(8)"),
]


@pytest.mark.parametrize(("reason", "code", "other"), DOUBTED)
def test_a_doubt_leaves_the_mutant_to_be_run(mutants, reason, code, other):
    doubts = [
        {(each.aside, each.status) for each in mutants(text, MutationConfig()) if each.aside} for text in (code, other)
    ]
    assert doubts == [{(reason, "not_run")}, set()]


@pytest.mark.parametrize(("default", "edit"), [("False", "True"), ("0", "1")])
def test_an_empty_default_that_becomes_a_full_one_is_not_doubted(mutants, default, edit):
    found = mutants(f"user.get(key, {default})", MutationConfig())
    assert [each.aside for each in found if each.replacement == edit] == [None]


def test_what_wraps_copies_can_be_dropped(mutants):
    found = mutants("@functools.wraps(f)\ndef g(): ...", MutationConfig())
    assert [each.status for each in found if each.replacement == "None"] == ["not_run"]


def test_every_noise_rule_has_an_example():
    assert {rule.reason for rule in RULES} == {reason for reason, *_ in NOISE + PARTLY_NOISE + DOUBTED}


@pytest.mark.parametrize(
    "code",
    [
        "y = math.log(x + 1)",
        "catalog.error(x + 1)",
        "raise HttpError(404)",
        "if TYPE_CHECKING:\n    pass\nelse:\n    x = 1",
        "VERSION = 2",
        "y = round(x, digits)",
        "send(to=user)",
        "def f(x: Annotated[int, Field(gt=0)]): ...",
        'text = "# pragma: no mutate"',
    ],
)
def test_behaviour_that_looks_like_noise_is_kept(mutants, code):
    assert {mutant.status for mutant in mutants(code)} == {"not_run"}


def test_identical_bytecode_is_noise(mutants):
    reasons = {m.replacement: m.reason for m in mutants("def f():\n    return 5 - 0\n")}
    assert reasons == {"6": None, "+": "compiles to the same bytecode", "1": None}


def test_docstrings_are_not_mutated(mutants):
    assert mutants('"one line"\ndef f():\n    "Says nothing."\n') == []


def test_pragmas_cover_their_line_block_or_range(mutants):
    code = """
        a = 1  # pragma: no mutate
        b = 2
        if b:  # pragma: no cover
            c = 3
        else:
            d = 4
        def f():  # pragma: no mutate block
            return 5
        # pragma: no mutate start
        e = 6
        # pragma: no mutate end
        g = call(  # pragma: no cover
            7,
        )
        h = 8
        """
    found = mutants(code, exhaustive=True)
    assert {mutant.start.line for mutant in found if mutant.status != "ignored"} == {2, 6, 15}
    assert {mutant.reason for mutant in found} == {None, "pragma: no mutate", "pragma: no cover"}


def test_ignore_list_gives_its_reason(mutants):
    code = "class A:\n    def __repr__(self):\n        return 1\n    def f(self):\n        return 2 + 3\n"
    plus = next(mutant for mutant in mutants(code) if mutant.original == "+")
    rules = (
        IgnoreRule("cosmetic", function="*.__repr__"),
        IgnoreRule("equivalent", id=plus.id),
        IgnoreRule("no", path="x"),
    )
    found = mutants(code, replace(MUTMUT, ignore=rules))
    assert [(m.original, m.reason) for m in found] == [("1", "cosmetic"), ("2", None), ("+", "equivalent"), ("3", None)]


def test_cosmic_ray_adds_its_own_mutants_and_repeats_none(mutants):
    code = "@cached\ndef f(x):\n    for y in x:\n        if not y < 1:\n            return True\n"
    alone, both = ({mutant.after.strip() for mutant in mutants(code, config)} for config in (MUTMUT, BOTH))
    assert len(both) == len(mutants(code, BOTH))
    assert alone < both
    assert {"", "for y in []:", "if not y > 1:", "if not y < 0:", "if not not y < 1:"} <= both - alone


def test_file_that_cosmic_ray_cannot_read_is_reported_and_gets_mutmuts(catalogue):
    file = catalogue("match x:\n    case 1:\n        y = 2\n", MutationConfig(operators=("cosmic-ray",)))
    assert [skipped.reason for skipped in file.skipped] == [
        "cosmic-ray cannot parse line 1, so only mutmut's operators were used"
    ]
    assert len(file.candidates) == 3


@pytest.mark.parametrize(
    ("content", "line"), [(b"x = 1\ndef f(:\n", 2), (b"x = 1\n\n\ny = '\xe9'\n", 4), (b"x = 1\nreturn x\n", 2)]
)
def test_file_that_does_not_parse_is_named_with_its_line(catalogue, content, line):
    with pytest.raises(DoesNotParse, match=f"lib.py, line {line}: this does not parse"):
        catalogue(content)


def test_any_first_part_of_the_work_is_spread_over_the_lines(catalogue):
    candidates = catalogue("".join(f"x{n} = a + b * {n}\n" for n in range(8))).candidates
    lines = [each.mutant.start.line for each in spread(candidates)]
    assert lines[:4] == [1, 5, 3, 7]
    assert sorted(lines[:8]) == list(range(1, 9))
    assert len(lines) == len(candidates)


def test_one_survivor_a_line_is_shown_the_most_telling_first(mutants):
    found = [replace(m, status=MutantStatus.SURVIVED) for m in mutants("a = f(1)\nb = x + 1 > y\n")]
    assert [(mutant.start.line, mutant.replacement) for mutant in telling_survivors(found)] == [(2, ">="), (1, "None")]
