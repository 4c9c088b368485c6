"""Where the templates are, and how they are filled in."""

import functools
from pathlib import Path
from typing import Any

import jinja2

from heldout.model.text import plural
from heldout.report import markdown

_PACKAGE = Path(__file__).parent.parent
# A wheel holds them inside the package; a checkout, and so an editable install, at its top.
TEMPLATES = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent.parent / "templates"


def template_environment(folder: Path = TEMPLATES, **options: Any) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **options,
    )


@functools.cache
def _markdown_environment() -> jinja2.Environment:
    environment = template_environment(autoescape=True, finalize=markdown.as_markdown)
    filters = (
        markdown.code,
        markdown.cell,
        markdown.block,
        markdown.whole_block,
        markdown.whole_code,
        markdown.link,
        plural,
    )
    environment.filters.update({each.__name__: each for each in filters})
    return environment


def render_markdown(name: str, **values: object) -> str:
    """Fill in a template. Every value that no filter made into Markdown is escaped, so a template cannot forget to."""
    return _markdown_environment().get_template(name).render(values).strip() + "\n"
