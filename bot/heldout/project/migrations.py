"""Alembic's and Django's schema migrations, known by what their files say."""

import re
from enum import StrEnum

_ALEMBIC = re.compile(rb"(?m)^down_revision\b.*=")
_ALEMBIC_SCRIPT = re.compile(rb"(?m)^from alembic import .*\bcontext\b")
_DJANGO = re.compile(rb"(?m)^class Migration\(.*Migration\b")


class Migrator(StrEnum):
    ALEMBIC = "alembic"
    DJANGO = "django"


def migrator_of(content: bytes) -> Migrator | None:
    """The tool that applies a file, if it is a migration."""
    return Migrator.ALEMBIC if _ALEMBIC.search(content) else Migrator.DJANGO if _DJANGO.search(content) else None


def is_migration(path: str, content: bytes) -> bool:
    """Alembic's env.py counts too, since only a migration runs it."""
    return bool(migrator_of(content) or (path.rpartition("/")[2] == "env.py" and _ALEMBIC_SCRIPT.search(content)))
