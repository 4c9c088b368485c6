"""GitHub's own OpenAPI description, which .ci/run downloads."""

import functools
import json
import os
from pathlib import Path

from openapi_schema_validator import OAS30Validator

from support.needs import unavailable

_FILE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "heldout-ci/api.github.com.json")
_BLANK = {"string": "x", "integer": 1, "number": 1, "boolean": False, "array": []}
_FORMATTED = {"date-time": "2026-01-01T00:00:00Z", "uri": "https://github.example/"}


@functools.cache
def _description():
    return json.loads(_FILE.read_bytes())


def require_description():
    if not _FILE.exists():
        unavailable("GitHub's OpenAPI description is missing: .ci/run downloads it")


def _resolve(node):
    while "$ref" in node:
        node = functools.reduce(dict.get, node["$ref"].split("/")[1:], _description())
    return node


def _problems(schema, value):
    validator = OAS30Validator({**schema, "components": _description()["components"]})
    return [f"{error.json_path}: {error.message[:200]}" for error in validator.iter_errors(value)]


def _filled(schema, given):
    """`given`, with a blank for each required field that it leaves out."""
    schema = _resolve(schema)
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        return _filled(choices[0], given)
    if "allOf" in schema and isinstance(given, dict):
        whole = {}
        for part in map(_resolve, schema["allOf"]):
            whole |= _filled(part, {name: value for name, value in given.items() if name in part.get("properties", {})})
        return whole
    if isinstance(given, list):
        return [_filled(schema["items"], item) for item in given]
    if given is ... and schema.get("nullable"):
        return None
    if isinstance(given, dict) or (given is ... and schema.get("type", "object") == "object"):
        fields = dict.fromkeys(schema.get("required", ()), ...) | ({} if given is ... else given)
        return {name: _filled(schema["properties"][name], value) for name, value in fields.items()}
    if given is ...:
        return schema["enum"][0] if "enum" in schema else _FORMATTED.get(schema.get("format"), _BLANK[schema["type"]])
    return given


class Operation:
    def __init__(self, method, template):
        self.spec = _description()["paths"][template][method.lower()]

    def request_problems(self, query, body):
        known = {_resolve(parameter)["name"] for parameter in self.spec.get("parameters", ())}
        problems = [f"unknown parameter {name}" for name in query if name not in known]
        if "requestBody" in self.spec:
            schema = _resolve(self.spec["requestBody"]["content"]["application/json"]["schema"])
            problems += [f"unknown field {name}" for name in body if name not in schema["properties"]]
            problems += _problems(schema, body)
        return problems

    def response(self, status, given):
        """A whole response that holds the given fields, and what is wrong with it."""
        content = _resolve(self.spec["responses"][str(status)]).get("content")
        if not content:
            return None, []
        schema = content["application/json"]["schema"]
        whole = _filled(schema, given)
        return whole, _problems(schema, whole[:3] if isinstance(whole, list) else whole)  # items are built alike
