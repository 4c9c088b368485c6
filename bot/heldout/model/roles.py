"""GitHub's roles in a repository."""

WRITER_ROLES = ("admin", "maintain", "write")
ROLES = (*WRITER_ROLES, "triage", "read")
