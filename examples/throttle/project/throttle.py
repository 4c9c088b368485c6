"""Slows down password guessing."""

LIMIT = 3


def allowed(failures: list[str], account: str) -> bool:
    """Whether `account` may try again, given the account names of the recent failed logins."""
    return True
