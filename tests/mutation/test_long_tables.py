"""A table on one line costs in proportion to its length, and the budget covers the making of mutants."""

import hashlib
import random

import pytest

from heldout.config.gate import GateConfig
from heldout.config.mutation import MutationConfig
from heldout.model.mutants import UNMADE, SkippedFile
from heldout.model.reasons import ReasonCode
from heldout.mutation import engine
from heldout.mutation.generate import catalogue as cataloguing
from heldout.mutation.generate.catalogue import Cataloguer
from heldout.mutation.generate.ids import MutantIds
from heldout.mutation.generate.operators import Proposal
from heldout.mutation.generate.outline import Site
from heldout.mutation.generate.scope import Target
from heldout.mutation.generate.source import SourceText
from heldout.report.sources import matching_lines
from heldout.verdict import gate_reasons


def test_an_id_is_the_hash_of_the_whole_text_before_its_edit_however_it_is_reached():
    chance = random.Random(0)
    for _ in range(300):
        text = "".join(chance.choices(["a", "é", " ", "\n", "\t", "'", '"', "\\", "\x00"], k=14))
        ids, site = MutantIds("lib.py", SourceText(text, "utf-8")), Site("f", 1, "x 'y'#0", *[None] * 6)
        for start in sorted(chance.choices(range(1, 14), k=5)):
            parts = (" ".join(part.split()) for part in (text[1:start], text[start], "new  text"))
            digest = hashlib.sha256(repr(("lib.py", site.identity, *parts)).encode()).hexdigest()
            expected = "abcdf"[int(digest[-8:], 16) % 5] + digest[:7]
            assert ids.of(Proposal(start, start + 1, "new  text", "number"), site) == expected


@pytest.mark.parametrize("table", ["X = [{}]\n", "def f():\n    return dict(rows=({}))\n"])
def test_twice_the_items_cost_twice_the_compiling_and_twice_the_text(tmp_path, table):
    def cost(items):
        (tmp_path / "lib.py").write_text(table.format(", ".join(str(1000 + n) for n in range(items))))
        compiled = []

        def compiler(number, edits):
            compiled.extend(edit.unit.end - edit.unit.start for edit in edits)
            return {"results": ["different"] * len(edits)}

        made = Cataloguer(tmp_path, MutationConfig(), compiler, False).catalogue(0, Target("lib.py", None))
        return sum(compiled), sum(len(each.mutant.before + each.mutant.after) for each in made.candidates)

    assert all(large < 2.2 * small for small, large in zip(cost(500), cost(1000), strict=True))


def test_item_by_item_gives_the_mutants_of_the_whole_statement(mutants, monkeypatch):
    text = (
        "async def f(a, b):\n    return [5 - 0, await a(1), *b, {'k': (c := 2)}, 'x'\n 'y', g(a, key=not b), a[1:]]\n"
    )
    whole = mutants(text)
    monkeypatch.setattr(cataloguing, "_LONG", 0)
    assert mutants(text) == whole
    assert any(mutant.reason for mutant in whole)


def test_a_long_line_is_quoted_around_the_edit_and_still_found_in_its_file(mutants):
    text = f"X = {list(range(1000, 1400))}\n"
    found = mutants(text)
    (middle,) = (mutant for mutant in found if mutant.original == "1200")
    assert middle.before.startswith("…") and middle.after == middle.before.replace("1200", "1201")
    assert matching_lines(text.encode(), found) == [text.rstrip()]
    assert matching_lines(text.replace("1199", "7777").encode(), [middle]) is None


def test_mutants_that_the_budget_did_not_let_be_made_are_named_and_pass_no_gate(sample, monkeypatch):
    (sample.top / "lib.py").write_text("def fee(n):\n    return n * 2\n")
    (sample.top / "test_lib.py").write_text("import lib\n\ndef test_fee():\n    assert lib.fee(3) == 6\n")
    monkeypatch.setattr(
        engine.Mutation, "make", lambda mutation, targets: mutation.session.catalogue(targets, None, lambda: True)
    )
    result = sample.mutate(budget=30)
    assert (result.mutants, result.detail.skipped) == ((), (SkippedFile("lib.py", UNMADE),))
    (reason,) = gate_reasons(GateConfig(mutation_score=0.5), result.mutants, None, result.detail)
    assert reason.code is ReasonCode.NOT_MEASURED
