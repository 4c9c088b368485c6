"""`hidden rename` edits text only where its place makes it a name. In the samples, «old|new» marks each edit."""

import re

import pytest

from heldout.hidden.rename.in_python import renamed_python, renamed_reference
from heldout.hidden.rename.in_set import mentions, renamed_set
from heldout.hidden.rename.in_yaml import renamed_yaml
from heldout.hidden.rename.names import Name, Rename
from heldout.hidden.sealed.contents import CaseSet, now

MODULE = Rename(Name.parse("user"), Name.parse("account"))
INNER = Rename(Name.parse("shop.post"), Name.parse("mail.out"))
FUNCTION = Rename(Name.parse("shop.post:fee"), Name.parse("shop.post:price"))
MOVE = Rename(Name.parse("shop.post:fee"), Name.parse("shop.rates:price"))
METHOD = Rename(Name.parse("shop.till:Till.refund"), Name.parse("shop.till:Till.repay"))


def sides(sample, encoding="utf-8"):
    return [re.sub(r"«([^|]*)\|([^»]*)»", side, sample).encode(encoding) for side in (r"\1", r"\2")]


@pytest.mark.parametrize(
    ("rename", "sample"),
    [
        (MODULE, "import «user|account»\nassert «user|account».name('user.key') == 'user.json' != 'user:ann'"),
        (MODULE, "from unittest import mock as m\nm.patch('«user|account».key', 'user.key'); client.patch('user.a')"),
        (MODULE, "from unittest.mock import patch as p\n@p(target='«user|account».key')\ndef test(): pass"),
        (MODULE, "mocker.patch('«user|account».key', return_value='user.key'); patch.dict('«user|account».D', user=1)"),
        (MODULE, "mp.setattr('«user|account».key', 'user.key'); mp.delattr('«user|account».key'); getattr(a, 'user')"),
        (MODULE, "import_module('«user|account»'); pytest.importorskip('«user|account»', reason='user')"),
        (MODULE, "runpy.run_module('«user|account».cli', run_name='user')"),
        (MODULE, "import sys\nsys.modules['«user|account»'], d['user'], '«user|account»' in sys.modules, 'user' in d"),
        (MODULE, "import sys\nmp.setitem(sys.modules, '«user|account»', 'user'); mp.setitem(d, 'user', 1)"),
        (MODULE, "import sys\npatch.dict(sys.modules, {'«user|account»': 0}); sys.modules.pop('«user|account»')"),
        (MODULE, "pytest_plugins = ['«user|account».fixtures', 'users']\nothers = ['user.fixtures']"),
        (MODULE, "subprocess.run([sys.executable, '-X', 'dev', '-m', '«user|account»', '-m', 'user'], input='user')"),
        (MODULE, "subprocess.run(['git', 'commit', '-m', 'user']); assert line() == ['python', '-m', 'user']"),
        (MODULE, "RUN = f'{sys.executable} -m «user|account»'\nsubprocess.check_output(RUN + ' user', shell=True)"),
        (MODULE, "import sys\nrun([sys.executable, '-m', '«user|account»']) == [sys.executable, '-m', 'user']"),
        (METHOD, "mp.setattr(KIND, 'refund'); requests_mock.patch('shop.till.Till.refund')"),
        (MODULE, "C = '«user|account».a'\nD = 'user.b'\npatch(C); patch(D); assert f() == D"),
        (MODULE, "import «user|account as user»\ndef test(account): user.f(account)"),
        (MODULE, "import «user|account»\n[user for user in «user|account».all]\ndef f(user=«user|account»): user"),
        (
            MODULE,
            "import «user|account»\nf'é{«user|account».a} user', f'''\n é {«user|account».a}\n{«user|account»}'''",
        ),
        (INNER, "import «shop.post|mail.out»\n«shop.post|mail.out».fee()"),
        (INNER, "from shop import (\n  tax,  # a,\n  «post as p,|»\n)«|; from mail import out as p»"),
        (INNER, "«import shop|import mail.out»\n«shop.post|mail.out».fee()"),
        (FUNCTION, "from shop import post\npatch.object(post, '«fee|price»', 'fee'); patch.object(other, 'fee')"),
        (
            FUNCTION,
            "from shop import post\nhasattr(post, '«fee|price»'); mp.setattr(post, name='«fee|price»', value=1)",
        ),
        (FUNCTION, "patch.multiple('shop.post', «fee|price»='fee'); patch.multiple('other', fee=1)"),
        (FUNCTION, "post = pytest.importorskip('shop.post')\npost.«fee|price»(); mocker.spy(post, '«fee|price»')"),
        (MOVE, "from shop import post«|; import shop.rates»\nsetattr(«post|shop.rates», '«fee|price»', post.tax)"),
        (MOVE, "from shop import post\ndef test(shop): post.fee()"),
        (METHOD, "getattr(till, '«refund|repay»')('refund'); patch('shop.api.Till.«refund|repay»'); d['refund']"),
        (METHOD, "from other import Bank\npatch.object(Bank, 'refund'); mp.setattr('other.KIND', 'refund')"),
    ],
)
def test_python_text_is_renamed_only_where_it_is_a_name(rename, sample):
    before, after = sides(sample)
    assert renamed_python(before, rename).decode() == after.decode()


@pytest.mark.parametrize(
    ("rename", "sample"),
    [
        (MODULE, "{name: 'user:a', call: '«user|account»:key', args: ['user:a', -m, user], expect: 'user:ann'}"),
        (MODULE, "{call: 'a:b', raises: '«user|account».Gone', message: 'user:gone', hint: 'call: user:key'}"),
        (MODULE, "{call: 'a:b', args: [!ref «user|account»:A, !format 'user:{«user|account»:A}{{user:a}}']}"),
        (MODULE, "{call: 'a:b', args: [!«user|account»:Role user], expect: !«user|account»:User {user: 'user:a'}}"),
        (MODULE, "{call: 'a:B', oracle: 'user:B', methods: [user], clock: «user|account».now}"),
        (MODULE, "{command: python3 -u -m «user|account» -m user, stdin: python -m user, stdout: 'user:ann'}"),
        (MODULE, "command:\n  - python\n  - -m\n  - «user|account».cli\n  - user"),
        (MODULE, "command: git commit -m user"),
        (MODULE, "steps: [{call: 'unittest.mock:patch', args: [«user|account».key, user.key]}]"),
        (MODULE, "steps: [{call: 'pytest:MonkeyPatch', as: m}, {call: m.setattr, args: [«user|account».a, user.a]}]"),
        (MODULE, "steps: [{get: 'sys:modules[«user|account»].a[user]'}, {call: client.patch, args: [user.a]}]"),
        (MODULE, "steps: [{call: 'subprocess:run', args: [[!ref 'sys:executable', -m, «user|account»]]}]"),
        (MODULE, "&a {call: &b '«user|account»:key', expect: 1}\n- {<<: *a, expect: 2}\n- {call: *b}"),
        (MODULE, "{call: &both 'user:key', expect: *both}"),
        (FUNCTION, "steps: [{call: 'importlib:import_module', args: [shop.post], as: m}, {call: m.«fee|price»}]"),
        (FUNCTION, "{call: 'unittest.mock:patch.multiple', args: [shop.post], kwargs: {«fee|price»: fee}}"),
        (MOVE, "{call: 'a:b', expect: [!«shop.post|shop.rates»: «fee|price», 'shop.post:fee']}"),
        (METHOD, "{call: t.«refund|repay», expect: !object {«refund|repay»: {refund: t.refund}}}"),
        (METHOD, "{call: 'builtins:getattr', args: [!ref t, «refund|repay», refund], expect: !partial {refund: 1}}"),
        (METHOD, "{call: 'unittest.mock:patch.object', args: [!ref 'shop.till:Till', «refund|repay»]}"),
        (METHOD, "{call: 'shop.till:Till', methods: [«refund|repay»]}\n- {call: 'shop.till:Bank', methods: [refund]}"),
        (METHOD, """{get: "t['a.refund'].«refund|repay»", expect: 'get: t.refund'}"""),
    ],
)
def test_yaml_text_is_renamed_only_where_it_is_a_name(rename, sample):
    before, after = sides(f"cases:\n- {sample}\n")
    assert renamed_yaml(before, rename).decode() == after.decode()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("first", "encoding"), [("", "utf-8"), ("\ufeff", "utf-8"), ("# coding: gb18030\n", "gb18030")]
)
def test_every_other_byte_of_a_python_file_stays(first, encoding, end):
    sample = "'é\u2028\x85'; import «user|account»\n\f\n\fdef f():  \n\f\treturn '😀\f', \\\n  «user|account» . a\n\f\n"
    before, after = sides((first + sample).replace("\n", end), encoding)
    assert renamed_python(before, MODULE) == after


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_every_other_byte_of_a_file_of_cases_stays(encoding, end):
    sample = "\ufeffcases:\t# é\n- {name: '😀\u2028x', call: \"«user|account»:key\", expect: 1}  \n\n"
    before, after = sides(sample.replace("\n", end), encoding)
    renamed = renamed_set(CaseSet("00", now()).with_layout({"a.yml": before}, now()), MODULE)
    assert renamed.active == {"a.yml": after}


def test_reference_keeps_the_text_that_it_returns():
    before, after = sides(
        "class A:\n  @property\n  def «refund|repay»(self, refund): return 'self.refund', refund\n"
        "  @«refund|repay».setter\n  def «refund|repay»(self): self.«refund|repay»  # def refund\ndef refund(): pass"
    )
    assert renamed_reference(before, METHOD) == after


def test_value_that_looks_like_the_name_is_pointed_out_by_its_real_line():
    files = {"a.yml": b"cases:\r- {name: a, call: 'user:key', expect: 'user:ann'}", "test_a.py": b"\f\nx = 'user.json'"}
    renamed = renamed_set(CaseSet("00", now()).with_layout(files, now()), MODULE)
    assert list(mentions(renamed.layout, MODULE)) == [
        "a.yml:2: - {name: a, call: 'account:key', expect: 'user:ann'}",
        "test_a.py:2: x = 'user.json'",
    ]
