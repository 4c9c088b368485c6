"""Where the templates are, and how Markdown ones are filled in."""

import functools
from pathlib import Path

import jinja2
from markupsafe import Markup

from heldout.model.text import plural
from heldout.report import markdown

_PACKAGE = Path(__file__).parent.parent
# A wheel holds them inside the package; a checkout, and so an editable install, at its top.
TEMPLATES = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent.parent / "templates"


def _as_markdown(value: object) -> Markup:
    return value if isinstance(value, Markup) else markdown.text(value)


@functools.cache
def _markdown_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        finalize=_as_markdown,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        code=markdown.code, cell=markdown.cell, block=markdown.block, link=markdown.link, plural=plural
    )
    return environment


def render_markdown(name: str, **values: object) -> str:
    """Every value is escaped as text unless a filter made it something else, so a template cannot forget to."""
    return _markdown_environment().get_template(name).render(values).strip() + "\n"
