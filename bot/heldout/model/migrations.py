"""What came of applying a change's new migrations."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MigrationTrial:
    """For those of one tool, or one folder of Alembic's."""

    paths: tuple[str, ...]
    database: str = ""  # such as "postgresql"
    rows: int = 0  # in the tables that they alter
    empty: tuple[str, ...] = ()  # those of the tables that had no rows to try
    failure: str | None = None
    failed_at: str | None = None  # one of `paths`
    not_tried: str | None = None  # why
