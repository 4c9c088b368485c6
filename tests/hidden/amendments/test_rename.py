"""`hidden rename` edits every use of the name, and nothing else."""

from dataclasses import replace

import pytest

from heldout.errors import UsageError
from heldout.hidden.cases.catalog import list_cases
from heldout.hidden.rename.in_python import renamed_python
from heldout.hidden.rename.in_set import mentions, renamed_set
from heldout.hidden.rename.in_yaml import renamed_yaml
from heldout.hidden.rename.names import Name, Rename
from heldout.hidden.sealed.contents import Calibration, CalibrationFinding, CaseSet, now
from heldout.model.score import Score
from support.sets import sample_files


def rename(names):
    return Rename(*map(Name.parse, names.split()))


FUNCTION, MOVE, MODULE = "shop.post:fee shop.post:price", "shop.post:fee shop.rates:price", "shop.post shop.mail"
METHOD, TOP = "shop.till:Till.refund shop.till:Till.repay", "post shop.mail"


@pytest.mark.parametrize(
    ("names", "before", "after"),
    [
        (
            FUNCTION,
            "from shop.post import fee, tax\nfee(fee=1).fee",
            "from shop.post import price, tax\nprice(fee=1).fee",
        ),
        (FUNCTION, "from shop.post import fee\nprice = fee()", "from shop.post import price as fee\nprice = fee()"),
        (FUNCTION, "from shop.post import fee as f\nf()", "from shop.post import price as f\nf()"),
        (FUNCTION, "from shop.post import fee\ndef f(fee): fee", "from shop.post import price\ndef f(fee): fee"),
        (FUNCTION, "import shop.post as p\np.fee()", "import shop.post as p\np.price()"),
        (FUNCTION, "from other import fee\nfee()", "from other import fee\nfee()"),
        (FUNCTION, "patch('shop.post.fee'), 'shop.post.fee'", "patch('shop.post.price'), 'shop.post.fee'"),
        (
            MOVE,
            "from shop.post import tax, fee\nfee()",
            "from shop.post import tax; from shop.rates import price\nprice()",
        ),
        (MOVE, "from shop import post\npost.fee()", "import shop.rates\nshop.rates.price()"),
        (MODULE, "from shop import post\npost.fee()", "from shop import mail\nmail.fee()"),
        (MODULE, "import shop.post.air\nshop.post.air.fee()", "import shop.mail.air\nshop.mail.air.fee()"),
        (MODULE, "def f():\n  from shop.post import fee", "def f():\n  from shop.mail import fee"),
        (TOP, "import post\npost.fee(client.post, 'post')", "import shop.mail\nshop.mail.fee(client.post, 'post')"),
        (
            METHOD,
            "from shop.till import Till\nTill(1).refund(), till.refund",
            "from shop.till import Till\nTill(1).repay(), till.repay",
        ),
        (METHOD, "from shop import pricing\npricing.refund()", "from shop import pricing\npricing.refund()"),
        (
            FUNCTION,
            "\ufefffrom shop.post import fee\r\n'é', fee\r\n",
            "\ufefffrom shop.post import price\r\n'é', price\r\n",
        ),
    ],
)
def test_python(names, before, after):
    assert renamed_python(before.encode(), rename(names)).decode() == after


@pytest.mark.parametrize(
    ("names", "before", "after"),
    [
        (
            MOVE,
            "{call: 'shop.post:fee', args: [!ref shop.post:fees]}",
            "{call: 'shop.rates:price', args: [!ref shop.post:fees]}",
        ),
        (MODULE, "call: shop.post.air:fee # shop.post:x", "call: shop.mail.air:fee # shop.post:x"),
        (MODULE, "command: [python, -m, shop.post]", "command: [python, -m, shop.mail]"),
        (TOP, "{call: 'post:fee', args: [{post: 1}]}", "{call: 'shop.mail:fee', args: [{post: 1}]}"),
        (METHOD, "{call: 'all[0].refund', args: [!ref t.refund]}", "{call: 'all[0].repay', args: [!ref t.repay]}"),
        (METHOD, "call: shop.refund.rules:refund", "call: shop.refund.rules:refund"),
        ("a:Gone a:Lost", "{raises: Gone, args: [!a:Gone {}]}", "{raises: Lost, args: [!a:Lost {}]}"),
    ],
)
def test_yaml(names, before, after):
    assert renamed_yaml(f"cases:\n- {before}".encode(), rename(names)).decode() == f"cases:\n- {after}"


@pytest.mark.parametrize(
    ("names", "said"),
    [
        ("a:b a:b", "the same"),
        ("a a:b", "two modules"),
        ("a:B.c a:C.c", "stay in its class"),
        ("a:B.get a:B.find", "cannot be told apart"),
        ("a/b.py a/c.py", "not a name"),
        ("a:b a:class", "not a name"),
    ],
)
def test_rename_that_cannot_be_made_says_why(names, said):
    with pytest.raises(UsageError, match=said):
        rename(names)


def test_set_keeps_its_calibrations_and_its_references_and_reserve_are_renamed_too():
    files = sample_files("till_cases")
    files["reserve/test_more.py"] = b"def test(limiter):\n    assert limiter.allow('x')\n"
    cases = CaseSet("00", now()).with_layout(files, now())
    result = Calibration("", Score(0, 10), Score(10, 10), CalibrationFinding.DISCRIMINATES, now())
    cases = replace(
        cases, calibrations={case.id: replace(result, digest=case.digest) for case in list_cases(cases.active)}
    )
    method = rename("shop.limits:Limiter.allow shop.limits:Limiter.admit")
    renamed = renamed_set(cases, method)
    assert renamed.calibrated().keys() == cases.calibrations.keys()
    assert b"limiter.admit" in renamed.reserve["test_more.py"]
    assert b"methods: [admit, remaining]" in renamed.active["limits.yml"]
    assert b"def admit(self" in renamed.active["reference.py"]
    assert list(mentions(renamed.layout, method)) == []


def test_lines_that_may_still_use_the_name_are_pointed_out():
    test = b"from shop import post\n\ndef test():\n    assert vars(post)['fee'](1) == post.fee(1)\n"
    renamed = renamed_set(CaseSet("00", now()).with_layout({"test_a.py": test}, now()), rename(FUNCTION))
    left = list(mentions(renamed.layout, rename(FUNCTION)))
    assert left == ["test_a.py:4: assert vars(post)['fee'](1) == post.price(1)"]
