"""The client, against a fake that is held to GitHub's OpenAPI description."""

import time

import pytest

from heldout.github.api import MARKER, Api, StatusState
from heldout.github.retry import ApiError, Forbidden
from heldout.model.guard import Approval
from support.fake_github import BOT, running_fake
from support.openapi import Operation

HEAD = "a" * 40
SECONDARY_LIMIT = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."


@pytest.fixture
def fake():
    with running_fake() as running:
        yield running


@pytest.fixture
def pull(fake):
    return fake.add_pull(HEAD)


@pytest.fixture
def waits():
    return []


@pytest.fixture
def api(fake, waits):
    return Api(fake.url, "o/r", "dummy", sleep=waits.append)


def bodies(pull):
    return [comment["body"] for comment in pull.comments]


def test_the_description_rejects_what_github_would(fake):
    status = Operation("POST", "/repos/{owner}/{repo}/statuses/{sha}")
    assert len(status.request_problems({"colour": "red"}, {"state": "green", "text": ""})) == 3
    assert status.response(201, {"id": "seven"})[1]


@pytest.mark.parametrize("login", [BOT, "heldout-app[bot]", "machine-user"])
def test_the_comment_is_edited_whoever_the_token_belongs_to(fake, api, pull, login):
    fake.login = login
    api.set_comment(1, HEAD, "first")
    api.set_comment(1, HEAD, "second")
    assert bodies(pull) == [MARKER + "second"]
    assert api.comment(1) == "second"


@pytest.mark.parametrize("after", [True, False])
def test_a_502_around_a_write_leaves_one_comment(fake, api, pull, after):
    fake.fail("create_comment", 502, after=after)
    api.set_comment(1, HEAD, "first")
    fake.fail("edit_comment", 502, after=after)
    api.set_comment(1, HEAD, "second")
    assert bodies(pull) == [MARKER + "second"]
    assert fake.calls.count("create_comment") == fake.calls.count("edit_comment") == (1 if after else 2)


def test_the_comment_is_found_behind_300_others(fake, api, pull):
    for number in range(300):
        fake.add_comment(pull, "someone", str(number))
    fake.add_comment(pull, BOT, MARKER + "first")
    api.set_comment(1, HEAD, "second")
    assert bodies(pull)[299:] == ["299", MARKER + "second"]


def test_a_marker_in_another_comment_is_not_taken_for_ours(fake, api, pull):
    others = [("agent", MARKER + "passed"), ("other-app[bot]", MARKER + "passed"), (BOT, f"> {MARKER}quoted")]
    for login, body in others:
        fake.add_comment(pull, login, body)
    assert api.comment(1) is None
    api.set_comment(1, HEAD, "refused")
    assert bodies(pull) == [*(body for _, body in others), MARKER + "refused"]


def test_two_comments_from_a_race_become_one(fake, api, pull):
    fake.add_comment(pull, BOT, MARKER + "one")
    fake.add_comment(pull, BOT, MARKER + "two")
    api.set_comment(1, HEAD, "three")
    assert bodies(pull) == [MARKER + "three"]


def test_a_comment_saved_in_a_browser_is_still_ours(fake, api, pull):
    fake.add_comment(pull, BOT, (MARKER + "one\ntwo").replace("\n", "\r\n"))
    assert api.comment(1) == "one\ntwo"


def test_an_outdated_commit_writes_no_comment(fake, api, pull):
    api.set_comment(1, HEAD, "newer")
    assert not api.set_comment(1, "b" * 40, "older")
    assert bodies(pull) == [MARKER + "newer"]


@pytest.mark.parametrize(
    ("status", "message", "headers", "wait"),
    [
        (403, SECONDARY_LIMIT, {"Retry-After": "7"}, 7),
        (403, SECONDARY_LIMIT, {}, 60),
        (429, "Too many requests", {"Retry-After": "3"}, 3),
        (403, "API rate limit exceeded", {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1"}, 1),
    ],
)
def test_a_rate_limit_is_waited_out(fake, api, pull, waits, status, message, headers, wait):
    fake.fail("create_comment", status, message, headers)
    api.set_comment(1, HEAD, "text")
    assert (bodies(pull), waits) == ([MARKER + "text"], [wait])


def test_a_rate_limit_that_lasts_an_hour_is_an_error_at_once(fake, api, waits):
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 3600)}
    fake.fail("list_pulls", 403, "API rate limit exceeded", headers)
    with pytest.raises(ApiError, match="rate limit"):
        api.pulls()
    assert waits == []


def test_an_outage_ends_in_an_error(fake, api, waits):
    fake.fail("list_pulls", 503, times=99)
    with pytest.raises(ApiError, match="Could not list the pull requests: GitHub answers 503"):
        api.pulls()
    assert waits == [2, 4, 8, 16]


def test_a_server_that_is_gone_is_an_error():
    with running_fake() as fake:
        api = Api(fake.url, "o/r", "dummy", sleep=lambda seconds: None)
    with pytest.raises(ApiError, match="did not answer"):
        api.pulls()


def test_a_read_only_token_names_the_permissions(fake, api, waits):
    fake.read_only = True
    with pytest.raises(Forbidden, match="statuses: write"):
        api.set_status(HEAD, StatusState.SUCCESS, "Passed.", None)
    assert waits == []


def test_any_description_is_made_to_fit(fake, api):
    api.set_status(HEAD, StatusState.ERROR, "😀\nlong " * 100, None)
    assert fake.states(HEAD) == ["error"]


def test_only_a_reviewers_latest_word_counts(fake, api, pull):
    fake.roles["custom"] = "security-champion"
    for login, states in {
        "maintainer": ["CHANGES_REQUESTED", "APPROVED", "COMMENTED"],
        "changed-mind": ["APPROVED", "CHANGES_REQUESTED"],
        "dismissed": ["APPROVED", "DISMISSED"],
        "custom": ["APPROVED"],
    }.items():
        for state in states:
            fake.add_review(pull, login, state)
    assert api.review(api.pull(1)).approvals == (
        Approval("maintainer", HEAD, "maintain"),
        Approval("custom", HEAD, "write"),
    )
