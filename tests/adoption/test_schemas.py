import re
import runpy
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from heldout.adoption.schemas import cases_schema, config_schema
from heldout.config import parse_config
from heldout.hidden.cases.data_cases import read_entries
from heldout.hidden.cases.values import ValueLoader
from heldout.yamlfile import read_yaml

TOP = Path(__file__).parents[2]


def examples(page):
    blocks = re.findall(r"```yaml\n(.*?)```", (TOP / "docs" / page).read_text(), re.DOTALL)
    return [block.encode() for block in blocks if not block.startswith("#")]


def test_published_schemas_and_the_table_of_keys_are_current():
    generated = runpy.run_path(str(TOP / ".ci/schemas"))["generated"]()
    assert [path.name for path, text in generated.items() if path.read_text() != text] == [], "Run .ci/schemas."


def test_manuals_examples_satisfy_both_the_schemas_and_heldout():
    [config] = examples("configuration.md")
    jsonschema.validate(read_yaml(config, "").data, config_schema())
    assert parse_config(config).hidden.timeout == 10
    for cases in [*examples("case-format.md"), *examples("quick-start.md")]:
        jsonschema.validate(read_yaml(cases, "", ValueLoader).data, cases_schema())
        assert read_entries("", cases, frozenset({"reference"}))


@pytest.mark.parametrize(
    ("schema", "data", "valid"),
    [
        (config_schema, {"gate": None}, True),
        (config_schema, {"hiden": {}}, False),
        (config_schema, {"gate": {"gap": 2}}, False),
        (cases_schema, {"cases": [{"name": "a", "call": "a:b", "expect": None}]}, True),
        (cases_schema, {"cases": [{"name": "a", "call": "a:b"}]}, False),
        (cases_schema, {"cases": [{"name": "a", "steps": [{"get": "a:b", "as": "b", "expect": 1}]}]}, True),
        (cases_schema, {"cases": [{"name": "a", "steps": [{"get": "a:b", "call": "a:b"}]}]}, False),
        (cases_schema, {"cases": [{"name": "a", "command": "a", "stdot": ""}]}, False),
    ],
)
def test_schemas_take_what_heldout_takes(schema, data, valid):
    assert jsonschema.Draft202012Validator(schema()).is_valid(data) is valid


@pytest.mark.parametrize("words", [[], ["hidden"]])
def test_help_loads_no_heavy_library(words):
    command = [sys.executable, "-P", "-X", "importtime", "-m", "heldout", *words, "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    heavy = {"coverage", "github", "hypothesis", "jinja2", "libcst", "pydantic", "pyrage", "requests", "rich", "yaml"}
    assert ("click" in loaded, loaded & heavy) == (True, set())
