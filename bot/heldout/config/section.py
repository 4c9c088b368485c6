"""The base of every section of the config."""

from typing import Any, ClassVar


class Section:
    """Sections are plain frozen dataclasses, so that a project with no config never waits for pydantic to load.

    The docstring under a field is its description in the JSON Schema.
    """

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "use_attribute_docstrings": True}
