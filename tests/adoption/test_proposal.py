"""What `init` learns from the workflow that already runs a project's tests."""

import json
import textwrap

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from heldout.adoption.workflows.proposal import propose
from heldout.adoption.workflows.reading import read_workflows
from heldout.adoption.workflows.testing import find_test_job
from heldout.adoption.workflows.writing import yaml_lines
from heldout.yamlfile import read_yaml

TYPICAL = """
    on: [push, pull_request]
    env: {FORCE_COLOR: 1, LEVEL: workflow, GREETING: héllo}
    jobs:
      lint:
        env: {LINT: 1}
        steps: [{run: pip install pytest ruff}, {run: ruff check tests/}]
      test:
        runs-on: ${{ matrix.os }}
        strategy:
          matrix:
            os: [windows-latest, ubuntu-latest]
            python: [3.10, "3.13"]
            db: [{name: old, tag: 9}, {name: new, tag: 17}]
            exclude: [{db: {name: old, tag: 9}}]
            include: [{os: ubuntu-latest, mode: strict}]
        env:
          LEVEL: job
          DB: app-${{ matrix.db.name }}
        services:
          postgres:
            image: postgres:${{ matrix.db.tag }}
            env: {POSTGRES_DB: "${{ env.DB }}"}
            ports: [5432/tcp]
            options: --health-cmd pg_isready
          cache: {image: memcached, ports: ["127.0.0.1:11311:11211", 53/udp]}
          switched-off: {image: ""}
        steps:
          - uses: actions/setup-python@v6
            with: {python-version: "${{ matrix.python }}"}
          - run: echo "EARLIER=a b" >> "$GITHUB_ENV"
            env: {ELSEWHERE: 1}
          - run: |
              export MODE=${{ matrix.mode }}
              SLOW=1 HERE=$PWD \\
                python -m pytest --cov
            env:
              LEVEL: step
              RATE: 1.10
              URL: postgresql://localhost:${{ job.services.postgres.ports['5432'] }}/${{ env.DB }}
"""


def proposal_in(root, workflow, folder=""):
    (root / ".github/workflows").mkdir(parents=True, exist_ok=True)
    (root / ".github/workflows/ci.yml").write_bytes(workflow if isinstance(workflow, bytes) else workflow.encode())
    return propose(root / folder, find_test_job(read_workflows(root), folder))


def job(run="pytest", **keys):
    return json.dumps({"jobs": {"test": {"env": {"FOUND": "1"}, "steps": [{"run": run}], **keys}}})


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_variables_come_from_every_level_and_from_the_first_linux_combination(tmp_path, encoding, newline):
    proposal = proposal_in(tmp_path, textwrap.dedent(TYPICAL).replace("\n", newline).encode(encoding))
    assert proposal.variables == {
        "LEVEL": "step",
        "GREETING": "héllo",
        "DB": "app-new",
        "EARLIER": "a b",
        "MODE": "strict",
        "SLOW": "1",
        "RATE": "1.10",
        "URL": "postgresql://localhost:5432/app-new",
    }
    postgres = {"image": "postgres:17", "options": "--health-cmd pg_isready", "env": {"POSTGRES_DB": "app-new"}}
    assert [service.block for service in proposal.services] == [
        {**postgres, "ports": ["5432:5432"]},
        {"image": "memcached", "ports": ["11311:11211"]},
    ]
    assert [note.split()[0] for note in proposal.notes] == ["HERE"]
    assert set(find_test_job(read_workflows(tmp_path), "").pythons()) == {"3.10", "3.13"}


@pytest.mark.parametrize(
    "run",
    [
        *("uv run pytest -k install", "pip install . && tox -e py", "coverage run app/manage.py test", "make test"),
        *(
            "scripts/test",
            "bash scripts/tests-start.sh",
            "hatch run test:cov",
            "python runtests.py",
            "uvx nox -s tests",
        ),
    ],
)
def test_usual_ways_to_run_tests_are_known(tmp_path, run):
    assert proposal_in(tmp_path, job(run)).variables == {"FOUND": "1"}


@pytest.mark.parametrize(
    "run", ["pip install pytest", "uv tool install tox", "tox -e docs", "# pytest", "npm test", "cat pytest.ini"]
)
def test_other_jobs_are_not_taken_for_tests(tmp_path, run):
    assert proposal_in(tmp_path, job(run)).section == {}


@pytest.mark.parametrize(("folder", "found"), [("api", True), ("", True), ("apis", False)])
def test_job_of_a_sibling_package_is_not_this_ones(tmp_path, folder, found):
    for workflow in (job(defaults={"run": {"working-directory": "./api"}}), job("cd api && pytest")):
        assert bool(proposal_in(tmp_path, workflow, folder).variables) is found


def test_variable_that_a_step_passes_on_under_its_own_name_keeps_its_value(tmp_path):
    passed_on = {"DB": "${{ env.DB }}"}
    services = {"db": {"image": "postgres", "env": passed_on}}
    steps = [{"run": "pytest", "env": passed_on | {"FOUND": "${{ env.FOUND }}2"}}]
    proposal = proposal_in(tmp_path, job(env={"DB": "app", "FOUND": "1"}, services=services, steps=steps))
    assert (proposal.variables, proposal.notes) == ({"DB": "app", "FOUND": "12"}, [])
    assert proposal.services[0].keys["env"] == {"DB": "app"}


def test_expression_is_never_a_literal_and_no_secret_is_handed_on(tmp_path):
    env = {
        "PAY": "${{ secrets.PAY }}",
        "URL": "https://u:${{ env.PAY }}@example.org",
        "TITLE": "${{ github.event.pull_request.title }}",
        "JOINED": "$${{ matrix.open }} secrets.PAY }}",
        "GH_TOKEN": "${{ vars.TOKEN }}",
        "REGION": "${{ vars.REGION }}",
    }
    proposal = proposal_in(tmp_path, job(env=env, strategy={"matrix": {"open": ["{{"]}}))
    assert proposal.section == {"inherit": ["REGION"]}
    assert [note.split()[0] for note in proposal.notes] == ["PAY", "URL", "TITLE", "JOINED", "GH_TOKEN"]


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"env": {"PASSWORD": "${{ secrets.DB }}"}}, "a secret"),
        ({"options": "--privileged"}, "reach the runner"),
        ({"volumes": ["/data:/data"]}, "reach the runner"),
        ({"ports": ["99999"]}, "no TCP port"),
    ],
)
def test_service_that_cannot_be_copied_safely_is_left_out_with_the_reason(tmp_path, keys, why):
    proposal = proposal_in(tmp_path, job(services={"db": {"image": "acme/db", "ports": ["1234:1234"], **keys}}))
    [note] = proposal.notes
    assert (proposal.services, why in note) == ([], True)


def test_services_of_a_container_job_move_to_the_loopback(tmp_path):
    env = {"DB_HOST": "postgres", "DB_USER": "postgres", "URL": "postgres://postgres:postgres@postgres/postgres"}
    services = {"postgres": {"image": "postgres"}, "redis": "redis:7"}
    proposal = proposal_in(tmp_path, job(container="python", services=services, env=env | {"Q": "redis://redis:6379"}))
    assert proposal.variables == {
        "DB_HOST": "127.0.0.1",
        "DB_USER": "postgres",
        "Q": "redis://127.0.0.1:6379",
        "URL": "postgres://postgres:postgres@127.0.0.1/postgres",
    }
    assert proposal.ports == [5432, 6379]


@pytest.mark.parametrize(("run", "variables"), [("tox", {"FOUND": "1", "SQLITE": "1"}), ("pytest", {"FOUND": "1"})])
def test_tox_sets_variables_only_where_it_runs_the_tests(tmp_path, run, variables):
    (tmp_path / "tox.ini").write_text("[testenv]\nsetenv =\n  SQLITE = 1\n  pg: PG=1\n  DATA={toxinidir}/data\n")
    assert proposal_in(tmp_path, job(run)).variables == variables


@pytest.mark.parametrize(
    "content", [b"", b"[", b"\xff\x00\x81", b"a: &a [*a]", b"jobs: !!bool x", b"? [a]\n: b", b"- 1"]
)
def test_broken_workflow_proposes_nothing(tmp_path, content):
    assert proposal_in(tmp_path, content).section == {}


def _places(node):
    for key, inner in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield node, key
        yield from _places(inner)


@pytest.mark.parametrize("odd", [None, "${{ fromJSON(x) }}", [[], {"a": []}], {"a": [{}]}])
def test_any_value_of_the_wrong_shape_still_gives_a_proposal_without_expressions(tmp_path, odd):
    workflow = yaml.load(TYPICAL, yaml.BaseLoader)
    for node, key in list(_places(workflow)):
        right, node[key] = node[key], odd
        proposal = proposal_in(tmp_path, json.dumps(workflow))
        assert "${{" not in json.dumps([proposal.section, [service.block for service in proposal.services]])
        node[key] = right


@settings(database=None, deadline=None)
@given(st.text() | st.sampled_from(["no", "Null", "1e3", "0o7", "1:30", ".inf", "a ", "a #b", "a\u2028b", "a\n  b: c"]))
def test_text_stays_text_in_the_yaml_that_is_written(text):
    keys = {"env": {"NAME": text}, "list": [text]}
    written = "\n".join(yaml_lines(keys))
    assert yaml.safe_load(written) == read_yaml(written.encode(), "file").data == keys


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_variables_come_from_the_scripts_that_run_the_tests(tmp_path, newline):
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/tests-start.sh").write_text("export ONE=1\nbash scripts/test.sh\n", newline=newline)
    (tmp_path / "scripts/test.sh").write_text("LINT=1 ruff check\nMODE=test coverage run -m pytest\n", newline=newline)
    assert proposal_in(tmp_path, job("bash scripts/tests-start.sh")).variables.items() >= {
        ("ONE", "1"),
        ("MODE", "test"),
    }
