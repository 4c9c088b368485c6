"""JSON Schemas for the files that people type, made from the types that validate them."""

import json
from typing import Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema

from heldout.config import Config
from heldout.hidden.cases.data_cases import CaseFile


class _WithoutTitles(GenerateJsonSchema):
    """Leaves out fields' titles. An editor shows one above the description, and these would only repeat the key."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def config_schema() -> dict[str, Any]:
    schema = _schema(Config, "heldout settings")
    # A section whose keys are all commented out is null.
    schema["properties"] = {name: {"anyOf": [part, {"type": "null"}]} for name, part in schema["properties"].items()}
    return schema


def cases_schema() -> dict[str, Any]:
    schema = _schema(CaseFile, "heldout hidden cases")
    shapes = (["call", "expect"], ["call", "raises"], ["call", "oracle"], ["steps"], ["command"])
    schema["$defs"]["StepEntry"]["oneOf"] = [
        {"required": keys} for keys in (["call"], ["get"], ["set", "to"], ["exit"])
    ]
    schema["$defs"]["Entry"]["oneOf"] = [{"required": keys} for keys in shapes]
    return schema


def schema_text(name: str) -> str:
    return json.dumps({"config": config_schema, "cases": cases_schema}[name](), indent=2, ensure_ascii=False) + "\n"


def _schema(kind: type, title: str) -> dict[str, Any]:
    made = pydantic.TypeAdapter(kind).json_schema(schema_generator=_WithoutTitles)
    return {"$schema": GenerateJsonSchema.schema_dialect, **made, "title": title}
