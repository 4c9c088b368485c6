"""What the adapters rely on in the internals of mutmut, cosmic-ray and libcst."""

import libcst as cst
from cosmic_ray.operators.provider import OperatorProvider
from mutmut.mutation.mutators import mutation_operators

from heldout.mutation.generate.operators import cosmic_ray, mutmut
from heldout.mutation.generate.source import SourceText
from heldout.mutation.generate.syntax import Syntax

CODE = """\
class Shop:
    def total(self, items, flag=True):
        names = dict(a=1, b="Two")  # a comment
        for item in items:
            if not item or item in names and -item >= ~2.5:
                continue
            self.count += copy.deepcopy(
                item,
                memo=None,
            )
            break
        match flag:
            case True:
                pick = lambda x: x.lower().upper().lstrip().rfind("a").ljust(2).rindex(b"b")
            case _:
                pick = items.removeprefix("a").partition("b").split("c", 1) if flag is None else None
        return pick
"""


def spliced(proposal, code=CODE):
    return code[: proposal.start] + proposal.text + code[proposal.end :]


def test_splicing_gives_what_mutmuts_operators_give_on_the_whole_tree():
    module = cst.parse_module(CODE)
    expected, used, pending = set(), set(), [module]
    while pending:
        node = pending.pop()
        pending += node.children
        for kind, _, operator in mutation_operators:
            for replacement in operator(node) if isinstance(node, kind) else ():
                expected.add(module.deep_replace(node, replacement).code)
                used.add(operator)
    assert used == {operator for _, _, operator in mutation_operators}
    assert {
        spliced(proposal) for proposal in mutmut.propose(Syntax(SourceText(CODE, "utf-8")), lambda node: True)
    } == expected


def test_every_example_of_cosmic_rays_operators_is_proposed():
    provider, checked = OperatorProvider(), 0
    for name in provider:
        for example in provider[name].examples() if not name.startswith("Variable") else ():
            before, after = example.pre_mutation_code + "\n", example.post_mutation_code
            if before.split() != after.split():
                proposals = cosmic_ray.propose(SourceText(before, "utf-8"), None)
                assert "".join(after.split()) in {"".join(spliced(each, before).split()) for each in proposals}, name
                checked += 1
    assert checked > 200
