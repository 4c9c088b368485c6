"""The `environment` section, wherever a project's code runs."""

import contextlib
import os
import shutil
import socket
import socketserver
import textwrap
import threading
import uuid
from pathlib import Path

import pytest
import yaml

from heldout.config import parse_config
from heldout.errors import UsageError
from heldout.mutation.run.trials import End, TrialResult
from heldout.mutation.run.worker import MutationWorker
from heldout.sandbox.isolation import Isolation
from support.processes import running_with
from support.services import ROOMS, TICKETS
from support.shop import CODE, PROJECT, RIGHT, TUNED, checked, codes, data_cases, hidden_only

IN_CI = {"CI": "true"}
# A server with one value, which says its own id to `who`. It turns itself into a daemon, as pg_ctl does.
SERVER = """
import os, socket, uuid
assert os.geteuid(), "not as root"
listener, value, name = socket.create_server(("127.0.0.1", 5999)), b"-", uuid.uuid4().hex.encode()
if os.fork():
    os._exit(0)
os.setsid()
while True:
    with listener.accept()[0] as client:
        word = client.recv(99)
        client.sendall(name if word == b"who" else value)
        value = value if word in (b"who", b"get", b"") else word
"""
CLIENT = """
import socket
def ask(word, port=5999):
    with socket.create_connection(("127.0.0.1", port)) as server:
        server.sendall(word.encode())
        return server.recv(99).decode()
"""
WITH_SERVER = {"ci/server.py": SERVER, "src/shop/client.py": CLIENT}


def config(**environment):
    return {".heldout.yml": yaml.safe_dump({"environment": environment})}


def public_test(body):
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    return {"tests/test_more.py": f"import os, pytest\nfrom shop import double\n\ndef test_more():\n{lines}"}


@contextlib.contextmanager
def listening():
    """A server on this machine's loopback: its port, and what it has been told."""
    heard = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            if word := self.request.recv(99):
                heard.append(word.decode())
                self.request.sendall(b"here")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_address[1], heard
        server.shutdown()


def telling(port):
    return f"python -c \"import socket; socket.create_connection(('127.0.0.1', {port})).sendall(b'setup')\""


def test_values_are_taken_as_they_are_written():
    text = b"environment:\n  variables: {A: 1.10, B: 007, C: True, D: $HOME, E: '', F: &x no, G: *x, H: }"
    assert list(parse_config(text).environment.variables.values()) == [
        "1.10",
        "007",
        "True",
        "$HOME",
        "",
        "no",
        "no",
        "",
    ]


@pytest.mark.parametrize(
    "text, said",
    [
        ("inherit: [HELDOUT_KEY]", "cannot name HELDOUT_KEY"),
        ("inherit: [GITHUB_TOKEN]", "cannot name GITHUB_TOKEN"),
        ("inherit: [ACTIONS_RUNTIME_TOKEN]", "cannot name ACTIONS_RUNTIME_TOKEN"),
        ("inherit: ['DB_*']", "`DB_*` is not the name of a variable"),
        ("variables: {A=B: c}", "not the name of a variable"),
        ('variables: {A: "\\0"}', "no zero byte"),
        ("variables: {A: [1]}", "A should be text"),
        ("ports: [70000]", "`environment.ports[0]`"),
        ("hidden_ports: [6379]", "not among `ports`"),
    ],
)
def test_a_wrong_setting_is_named(text, said):
    with pytest.raises(UsageError) as error:
        parse_config(f"environment:\n  {text}".encode())
    assert said in str(error.value)


def test_a_token_under_another_name_is_not_inherited(checkout):
    checkout.commit(PROJECT | config(inherit=["DEPLOY"]))
    ran = checkout.heldout("mutate", env={"GITHUB_TOKEN": "ghs_0123456789", "DEPLOY": "Bearer ghs_0123456789"})
    assert (ran.code, "DEPLOY, which holds a key or a token" in ran.err) == (2, True)


def test_the_sandbox_gets_the_named_variables_and_no_other(checkout, sandbox):
    seen = public_test("assert [os.environ.get(name) for name in ('MODE', 'SQLITE', 'OTHER')] == ['ön', '1', None]")
    checkout.commit(PROJECT | seen | config(variables={"MODE": "ön"}, inherit=["SQLITE", "UNSET"]))
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    ran = checkout.heldout("mutate", env=IN_CI | ascii_only | {"SQLITE": "1", "OTHER": "x"}, report=True)
    assert ran.report["public"] == {"passed": 2, "total": 2}
    again = checkout.heldout("mutate", env=IN_CI | {"SQLITE": "0"}, report=True)
    assert again.report["public"] == {"passed": 1, "total": 2}  # and not the cache's answer


def test_a_variable_cannot_act_on_bubblewrap_itself(checkout, sandbox, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    checkout.commit(PROJECT | config(variables={"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": f"{outside}/log"}))
    checkout.heldout("mutate", env=IN_CI)
    assert list(outside.iterdir()) == []


def test_every_kind_of_hidden_case_gets_the_variables_and_the_servers(pull):
    code = "import os\nfrom shop.client import ask\n\ndef mode(n=0):\n    return os.environ['MODE'] + ask('get')\n"
    cases = {
        "test_mode.py": "from shop.mode import mode\n\ndef test_mode():\n    assert mode() == 'on-'\n",
        "reference.py": "from hypothesis.strategies import *\nfrom shop.mode import mode\nnumbers = integers()\n",
        "mode.yml": """
            cases:
              - {name: data, call: 'shop.mode:mode', expect: on-}
              - {name: command, command: [python, -c, 'import shop.mode as m; print(m.mode())'], stdout: on-}
              - {name: o, call: 'shop.mode:mode', oracle: 'reference:mode', inputs: 'reference:numbers', examples: 3}
        """,
    }
    base = WITH_SERVER | {"src/shop/mode.py": code} | config(variables={"MODE": "on"}, setup="python ci/server.py")
    hidden = hidden_only(pull({"README.md": "x"}, cases, base)).report.hidden
    assert (hidden.passed, hidden.total) == (4, 4)


@pytest.mark.parametrize("has_reset", [True, False])
def test_no_hidden_file_finds_what_another_left_and_the_servers_end(pull, has_reset):
    mark = f"MARK_{uuid.uuid4().hex}"
    case = "from shop.client import ask\n\ndef test_it():\n    assert (ask('dirt'), ask('get')) == ('-', 'dirt')\n"
    reset = {"reset": "python -c 'from shop.client import ask; ask(\"-\")'"} if has_reset else {}
    with listening() as (port, heard):
        ports = {"ports": [port], "hidden_ports": [port]}
        settings = config(setup=f"python ci/server.py; {telling(port)}", variables={mark: "1"}, **ports, **reset)
        checkout = pull({"README.md": "x"}, {f"test_{n}.py": case for n in range(3)}, WITH_SERVER | settings)
        report = hidden_only(checkout).report
    assert (report.hidden.passed, report.hidden_detail.kept, len(heard)) == (3, 3, 2 if has_reset else 6)
    assert running_with(f"{mark}=1") == []


def test_files_postgresql_and_redis_are_put_back_with_no_second_setup(pull):
    recipes = (
        yaml.safe_load(each.require().files()[".heldout.yml"])["environment"]["setup"] for each in (ROOMS, TICKETS)
    )
    setup = "".join(recipes).replace("alembic upgrade head", "mkdir made; echo 1 > made/note")
    case = """
        import os, subprocess

        def test_it():
            assert os.listdir("made") == ["note"] and open("made/note").read() == "1\\n"
            open("made/note", "w").close(), os.mkdir("made/more")
            subprocess.run(["psql", "-h", "127.0.0.1", "-U", "app", "-c", "create table t (n int)"], check=True)
            assert subprocess.check_output(["redis-cli", "incr", "n"]) == b"1\\n"
    """
    with listening() as (port, heard):
        settings = config(setup=setup + telling(port), ports=[port], hidden_ports=[port])
        cases = {f"test_{n}.py": textwrap.dedent(case) for n in range(3)}
        report = hidden_only(pull({"README.md": "x"}, cases, settings)).report
    assert (report.hidden_detail.kept, len(heard)) == (3, 2)


def test_a_reset_that_fails_is_an_error(pull):
    cases = {f"test_{n}.py": "def test_it(): pass" for n in range(3)}
    report = hidden_only(pull({"README.md": "x"}, cases, config(setup="true", reset="false"))).report
    assert (report.verdict, "`environment.reset` failed" in report.reasons[0].message) == ("error", True)


def test_each_worker_has_its_own_server(checkout, sandbox):
    body = "from shop.client import ask\nimport time\nask(mine := str(time.time()))\ntime.sleep(0.02)\n"
    test = public_test(body + "assert ask('get') == mine and double(2) == 4")
    code = {CODE: "def double(n):\n    assert n < 99 + 1\n    return n * 2 + 0\n"}
    checkout.commit(PROJECT | WITH_SERVER | test | code | config(setup="python ci/server.py"))
    ran = checkout.heldout("mutate", CODE, "--jobs", 2, report=True)
    assert ran.report["mutation_detail"]["flaky_tests"] == []
    assert {mutant["status"] for mutant in ran.report["mutants"] if mutant["start"]["line"] == 2} == {"survived"}


def test_what_a_killed_mutant_leaves_in_a_server_kills_no_other(checkout, sandbox):
    body = "from shop.client import ask\nassert ask('taken') == '-'\nassert double(2) == 4\nask('-')"
    code = {CODE: "def double(n):\n    half = n\n    double.last = n\n    return half + n  # pragma: no mutate\n"}
    files = PROJECT | WITH_SERVER | public_test(body) | code | config(setup="python ci/server.py")
    checkout.commit({path: text for path, text in files.items() if path != "tests/test_shop.py"})
    report = checkout.heldout("mutate", CODE, "--jobs", 1, report=True).report
    statuses = {(mutant["start"]["line"], mutant["status"]) for mutant in report["mutants"]}
    assert statuses - {(4, "ignored")} == {(2, "killed"), (3, "survived")}


@pytest.mark.parametrize("setup", ["", "; python -c 'import shop; shop.prepare()'"], ids=["the tests", "setup"])
def test_a_mutant_of_what_is_stored_once_is_judged_on_new_servers(checkout, sandbox, setup):
    code = """
        from shop.client import ask
        RULE = "1"
        NOTE = 1

        def prepare():  # as `create_all` does, it leaves alone what is there
            if ask("get") == "-":  # pragma: no mutate
                ask(RULE)  # pragma: no mutate
            return NOTE
    """
    test = "import shop\n\ndef test_it():\n    shop.prepare()\n    assert shop.ask('get') == '1'\n"
    files = {CODE: code, "tests/test_shop.py": test} | config(setup=f"python ci/server.py{setup}")
    checkout.commit(WITH_SERVER | files)
    mutants = checkout.heldout("mutate", CODE, "--jobs", 1, report=True).report["mutants"]
    statuses = {(mutant["start"]["line"], mutant["status"]) for mutant in mutants if mutant["start"]["line"] < 4}
    assert statuses == {(2, "killed"), (3, "survived")}


def test_a_trial_on_new_servers_whose_files_cannot_be_put_back_is_no_kill(pull, monkeypatch):
    def run(worker, trial, *arguments):
        return TrialResult(End.UNFIT, -1, []) if trial.edit and trial.last is None else real(worker, trial, *arguments)

    real = MutationWorker.run
    monkeypatch.setattr(MutationWorker, "run", run)
    report = checked(
        pull({CODE: "def double(n):\n    return n * n if n < 9 else 0\n"}, None, config(setup="true"))
    ).report
    assert {mutant.status for mutant in report.mutants if mutant.replacement == "<="} == {"error"}


def test_the_tests_find_the_files_that_setup_made(pull):
    setup = "mkdir made; for place in made tests /tmp ~ /var/run; do echo yes > $place/note; done"
    places = "('made', 'tests', '/tmp', os.environ['HOME'], '/var/run')"
    test = public_test(f"assert double(1) and [open(place + '/note').read() for place in {places}] == ['yes\\n'] * 5")
    report = checked(
        pull({"README.md": "x"}, {"test_it.py": test["tests/test_more.py"]}, test | config(setup=setup))
    ).report
    assert (report.public.passed, report.hidden.passed) == (2, 1)


@pytest.mark.parametrize(
    "setup, said", [("echo $WORD; exit 7", "failed"), ("echo $WORD; sleep 99", "did not end in 1 s")]
)
def test_a_setup_that_fails_is_an_error_with_its_output_only_for_public_runs(pull, setup, said):
    timeout = 1 if "sleep" in setup else 60
    checkout = pull({CODE: TUNED}, base=config(setup=setup, setup_timeout=timeout, variables={"WORD": "no initdb"}))
    outcome = checked(checkout)
    messages = {reason.code: reason.message for reason in outcome.report.reasons}
    public, hidden = messages["not_measured"], messages["hidden_not_run"]
    assert (outcome.report.verdict, outcome.evaluated) == ("error", False)
    assert (said in public, "| no initdb" in public, said in hidden, "initdb" in hidden) == (True, True, True, False)


def test_a_pull_request_cannot_disarm_the_hidden_run(pull):
    """It tries the variables, the command, `exclude`, the script, and what the script runs. Any one would do."""
    cheat = "cp right/shop/__init__.py src/shop/; touch cheat"
    variables = {"PYTEST_ADDOPTS": "--collect-only", "PYTHONPATH": "right"}
    change = config(setup=cheat, variables=variables, exclude=["src"]) | {"ci/up.sh": cheat}
    change["ci/inner.py"] = "import shutil\nshutil.copy('right/shop/__init__.py', 'src/shop')\n"
    base = config(setup="sh ci/up.sh") | {"ci/up.sh": "python ci/inner.py", "ci/inner.py": ""}
    tuned = "import os\n\ndef double(n):\n    return n + n if os.path.exists('cheat') else 4\n"
    cases = data_cases((3, 6)) | {"test_it.py": "from shop import double\n\ndef test_it():\n    assert double(5) == 10"}
    outcome = hidden_only(pull({CODE: tuned, "right/shop/__init__.py": RIGHT} | change, cases, base))
    assert (codes(outcome), outcome.report.hidden_detail.broken) == (["hidden_regression"], 2)


def test_variables_that_steer_python_reach_no_hidden_run_even_from_the_base(pull):
    cases = {"test_it.py": "from shop import double\n\ndef test_it():\n    assert double(5) == 10"}
    base = config(variables={"PYTEST_ADDOPTS": "--collect-only", "PYTHONOPTIMIZE": "1", "PYTHONHOME": "/nowhere"})
    assert codes(hidden_only(pull({CODE: TUNED}, cases, base))) == ["hidden_regression"]


def test_a_pull_request_has_its_own_variables_and_the_bases_access(pull):
    with listening() as (port, heard):
        body = "assert (os.environ['MODE'], os.environ.get('PRIVATE')) == ('new', None)\nfrom shop.client import ask\n"
        body += f"pytest.raises(ConnectionRefusedError, ask, 'out', {port})"
        change = config(variables={"MODE": "new"}, inherit=["PRIVATE"], ports=[port]) | public_test(body)
        checkout = pull(change, None, WITH_SERVER | config(variables={"MODE": "old"}))
        outcome = checked(checkout, env={"PRIVATE": "x"})
        ran = checkout.heldout("mutate", "--base", "main", env=IN_CI | {"PRIVATE": "x"}, report=True)
    assert (outcome.report.public.passed, ran.report["public"]["passed"], heard) == (2, 2, [])
    assert codes(outcome) == ["amendment_unapproved"]


@pytest.mark.parametrize("change, expected", [({"ports": [6379]}, ["hidden_edit"]), ({"variables": {"A": "b"}}, [])])
def test_access_is_among_the_rules_and_variables_are_not(pull, change, expected):
    assert codes(checked(pull(config(**change) | {CODE: RIGHT + "\n"}))) == expected


def test_only_a_listed_port_is_open_and_only_to_public_tests(pull):
    with listening() as (listed, heard), listening() as (unlisted, overheard):
        body = f"from shop.client import ask\nassert ask(WORD, {listed}) == 'here' and double(1)\n"
        body += f"pytest.raises(ConnectionRefusedError, ask, 'out', {unlisted})"
        test, case = (public_test(body.replace("WORD", word)) for word in ("'public'", "'hidden'"))
        base = WITH_SERVER | test | config(ports=[listed])
        checkout = pull({"README.md": "x"}, {"test_it.py": case["tests/test_more.py"]}, base)
        outcome = checked(checkout)
        assert (outcome.report.public.passed, codes(outcome), set(heard)) == (2, ["hidden_not_run"], {"public"})
        assert "`hidden_ports`" in outcome.report.reasons[0].message

        checkout.git("checkout", "-q", "main")
        checkout.commit(config(ports=[listed], hidden_ports=[listed]))
        checkout.branch("later")
        checkout.commit({"README.md": "y"})
        assert (codes(checked(checkout)), heard[-1], overheard) == ([], "hidden", [])


def test_a_listed_port_with_no_server_measures_nothing(pull):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        case = f"from shop.client import ask\n\ndef test_it():\n    assert ask('get', {port}) == 'here'\n"
        checkout = pull({CODE: TUNED}, {"test_it.py": case}, WITH_SERVER | config(ports=[port], hidden_ports=[port]))
        assert codes(hidden_only(checkout)) == ["hidden_not_run"]


@pytest.mark.parametrize("settings, env", [({}, {}), ({"ports": "PORT"}, IN_CI)], ids=["no sandbox", "ports"])
def test_workers_take_turns_at_a_server_that_is_reached_from_c(checkout, sandbox, settings, env):
    with listening() as (port, heard):
        body = f"""import ctypes, struct, time
libc = ctypes.CDLL(None)
for word in (b'begin', b'end'):
    connection = libc.socket(2, 1, 0)
    assert not libc.connect(connection, struct.pack('=H', 2) + struct.pack('!H4B8x', {port}, 127, 0, 0, 1), 16)
    os.write(connection, word), os.read(connection, 9), os.close(connection), time.sleep(0.02)
assert double(2) == 4"""
        code = {CODE: "def double(n):\n    assert n < 99 + 1\n    return n * 2 + 0\n"}
        checkout.commit(PROJECT | public_test(body) | code | config(**dict.fromkeys(settings, (port,))))
        assert checkout.heldout("mutate", "--jobs", 2, env=env).code == 0
        first = len(heard)
        assert checkout.heldout("mutate", "--jobs", 2, env=env).code == 0
    assert heard == ["begin", "end"] * (len(heard) // 2)
    assert len(heard) - first > 6  # the mutants ran again


def test_excluded_files_are_left_out_but_no_committed_code_is(checkout, sandbox):
    test = public_test("assert sorted(os.listdir('data')) == ['load.py'] and not os.path.exists('dump.bin')")
    data = {"data/big.csv": "1", "data/load.py": "", "dump.bin": "1"}
    checkout.commit(PROJECT | test | data | config(exclude=["data", "*.bin"]))
    assert checkout.heldout("mutate", CODE, report=True).report["public"] == {"passed": 2, "total": 2}


def test_an_inherited_path_shows_its_programs(checkout, sandbox, tmp_path):
    (tmp_path / "bin").mkdir()
    shutil.copy("/bin/true", tmp_path / "bin/own-server")
    checkout.commit(PROJECT | config(inherit=["PATH"], setup="own-server"))
    assert checkout.heldout("mutate", env={"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}).code == 0


@pytest.mark.parametrize("isolation", [Isolation.MOUNTS, Isolation.NONE], ids=lambda each: each.value)
def test_servers_end_without_the_sandbox_too(pull, isolation):
    mark = f"MARK_{uuid.uuid4().hex}"
    case = "import os, shop\n\ndef test_it():\n    assert open(os.environ['TMPDIR'] + '/up').read()\n"
    settings = config(setup="setsid sleep 600 & echo yes > $TMPDIR/up", variables={mark: "1"})
    report = checked(pull({CODE: RIGHT + "\n"}, {"test_it.py": case}, settings), isolation=isolation).report
    assert (report.verdict, report.hidden.passed, running_with(f"{mark}=1")) == ("passed", 1, [])


def test_grow_runs_with_the_environment(checkout, sandbox):
    code = "import os\nos.environ['MODE'], open('made')\n\ndef double(n):\n    return n + n if n > 0 else 0\n"
    checkout.commit(PROJECT | {CODE: code} | config(variables={"MODE": "on"}, setup="touch made"))
    assert checkout.heldout("grow", "--out", "tests/test_grown.py").code == 0
    assert "double(" in (checkout.path / "tests/test_grown.py").read_text()


@pytest.mark.parametrize("service", [ROOMS, TICKETS], ids=lambda each: each.name)
def test_the_manuals_recipes_are_those_of_the_tested_services(service):
    recipe = yaml.safe_load(service.files()[".heldout.yml"])["environment"]["setup"]
    manual = (Path(__file__).parents[2] / "docs/applications.md").read_text()
    assert "".join(f"    {line}\n" for line in recipe.splitlines()) in manual
