"""Trying GitHub again, and saying why it failed.

PyGithub's own retries are off: they repeat a single request, and a POST that got a 502 may have been carried out.
Here a whole step is repeated, so a step that looks before it writes never writes twice.
"""

import time
from collections.abc import Callable
from typing import TypeVar

import requests

from github import GithubException, RateLimitExceededException
from heldout.errors import MeasureError

T = TypeVar("T")

_TRIES = 5
LONGEST_WAIT = 300  # seconds; the hourly limit can take longer to lift than a job should idle
_SECONDARY_LIMIT_WAIT = 60  # what GitHub asks for when it names no time


class ApiError(MeasureError):
    pass


class Forbidden(ApiError):
    """The token may not do this."""


class NotOnGitHub(ApiError):
    pass


def attempt(what: str, step: Callable[[], T], sleep: Callable[[float], None], longest_wait: float = LONGEST_WAIT) -> T:
    """Run `step`, and again after an error that may pass. `what` completes "Could not ...".

    `longest_wait` is the longest that one wait may be, in seconds.
    """
    tries = 0
    while True:
        tries += 1
        try:
            return step()
        except GithubException as error:
            wait, problem = _wait_after(error, what, tries)
        except requests.RequestException as error:
            wait, problem = 2**tries, f"GitHub did not answer ({type(error).__name__})"
        if tries == _TRIES or wait > longest_wait:
            raise ApiError(f"Could not {what}: {problem}. Run the job again later.")
        sleep(wait)


def _wait_after(error: GithubException, what: str, tries: int) -> tuple[float, str]:
    """How long to wait and why, for an error that may pass. Any other is raised."""
    headers = {name.lower(): str(value) for name, value in (error.headers or {}).items()}
    asked, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
    used_up = headers.get("x-ratelimit-remaining") == "0"
    limited = error.status == 429 or (error.status == 403 and (used_up or asked))
    if limited or isinstance(error, RateLimitExceededException):
        wait: float = _SECONDARY_LIMIT_WAIT
        if asked.isdigit():
            wait = int(asked)
        elif reset.isdigit() and used_up:
            wait = max(0, int(reset) - time.time()) + 1
        return wait, "the token has reached GitHub's rate limit"
    if error.status >= 500:
        return 2**tries, f"GitHub answers {error.status}"
    said = error.data.get("message") if isinstance(error.data, dict) else None
    answer = f"{error.status} ({said})" if said else error.status
    message = f"Could not {what}: GitHub answers {answer}."
    if error.status == 401:
        raise ApiError(f"{message} Check the `token` input.") from None
    if error.status == 403:
        needs = "`contents: read`, `pull-requests: write` and `statuses: write`"
        raise Forbidden(f"{message} The token needs {needs}; on `pull_request`, a fork's can only read.") from None
    if error.status == 404:
        raise NotOnGitHub(message) from None
    raise ApiError(message) from None
