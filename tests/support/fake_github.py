"""A GitHub on loopback with one repository, `o/r`. Each request and answer is held to GitHub's OpenAPI description."""

import contextlib
import itertools
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from support.openapi import Operation, require_description

BOT = "github-actions[bot]"
_REPO = "/repos/{owner}/{repo}"
_ROUTES = {}


def route(method, template, status=200):
    def register(handler):
        pattern = re.sub(r"\{\w+\}", "([^/]+)", template.replace(_REPO, "/repos/o/r"))
        _ROUTES[handler.__name__] = (method, re.compile(pattern), template, status)
        return handler

    return register


class Refusal(Exception):
    def __init__(self, status, message, headers=None):
        self.answer = status, {"message": message}, headers or {}


@dataclass
class Fault:
    refusal: Refusal
    times: int
    after: bool  # the request is carried out first


@dataclass
class FakePull:
    number: int
    head: str
    author: str = "agent"
    base: str = "main"
    title: str = "A change"
    body: str | None = None
    state: str = "open"
    updated: str = "2026-01-01T00:00:00Z"
    fork: bool = False
    stack: str | None = None  # its base
    timeline: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    line_comments: list = field(default_factory=list)


class FakeGitHub:
    """Tests read and set its fields. A route is named by its method below."""

    def __init__(self):
        self.url = None
        self.login = BOT  # whose token it is given
        self.read_only = False
        self.pulls = {}
        self.statuses = {}
        self.roles = {"agent": "write", "maintainer": "maintain"}
        self.commit_runs = {}  # how each `pull_request` run of a commit ended; None: the token may not read them
        self.requests_left = None  # of the hourly limit, if there is one
        self.faults = {}
        self.calls = []
        self.problems = []
        self._ids = itertools.count(1)

    def add_pull(self, head, **fields):
        pull = FakePull(len(self.pulls) + 1, head, **fields)
        self.pulls[pull.number] = pull
        return pull

    def add_comment(self, pull, login, body):
        pull.comments.append({"id": next(self._ids), "user": {"login": login}, "body": body})
        return pull.comments[-1]

    def add_review(self, pull, login, state="APPROVED", commit=None):
        review = {"id": next(self._ids), "user": {"login": login}, "state": state, "commit_id": commit or pull.head}
        pull.reviews.append(review)
        return review

    def fail(self, name, status, message="Server Error", headers=None, *, times=1, after=False):
        self.faults[name] = Fault(Refusal(status, message, headers), times, after)

    def states(self, commit):
        return [status["state"] for status in self.statuses.get(commit, ())]

    def _pull(self, number):
        if int(number) not in self.pulls:
            raise Refusal(404, "Not Found")
        return self.pulls[int(number)]

    def _comment(self, comment_id):
        for pull in self.pulls.values():
            for comment in pull.comments:
                if comment["id"] == int(comment_id):
                    return pull, comment
        raise Refusal(404, "Not Found")

    @route("GET", "/user")
    def get_user(self):
        if self.login.endswith("[bot]"):
            raise Refusal(403, "Resource not accessible by integration")
        return {"login": self.login, "user_view_type": "private"}

    @route("GET", _REPO)
    def get_repository(self):
        return {"default_branch": "main", "url": f"{self.url}/repos/o/r"}

    @route("GET", _REPO + "/pulls")
    def list_pulls(self, state="open"):
        return [self.get_pull(number) for number, pull in reversed(self.pulls.items()) if state in (pull.state, "all")]

    @route("GET", _REPO + "/pulls/{pull_number}")
    def get_pull(self, number):
        pull = self._pull(number)
        return {
            **{name: getattr(pull, name) for name in ("number", "title", "body", "state")},
            "url": f"{self.url}/repos/o/r/pulls/{number}",
            "updated_at": pull.updated,
            "user": {"login": pull.author},
            "head": {"sha": pull.head, "repo": {"id": 2 if pull.fork else 1}},
            "base": {"ref": pull.base, "repo": {"id": 1}},
            **({"stack": {"base": {"ref": pull.stack, "sha": "0" * 40}}} if pull.stack else {}),
        }

    @route("GET", _REPO + "/issues/{issue_number}/timeline")
    def list_timeline(self, number):
        return self._pull(number).timeline

    @route("GET", _REPO + "/commits/{ref}/statuses")
    def list_statuses(self, commit):
        return self.statuses.get(commit, [])[::-1]

    @route("GET", _REPO + "/actions/runs")
    def list_commit_runs(self, event, head_sha):
        if self.commit_runs is None:
            raise Refusal(403, "Resource not accessible by integration")
        runs = [
            {"event": event, "status": "completed", "conclusion": end} for end in self.commit_runs.get(head_sha, ())
        ]
        return {"total_count": len(runs), "workflow_runs": runs}

    @route("GET", _REPO + "/collaborators/{username}/permission")
    def get_permission(self, login):
        role = self.roles.get(login, "read")
        return {"role_name": role, "permission": role if role in ("admin", "read") else "write"}

    @route("GET", _REPO + "/pulls/{pull_number}/reviews")
    def list_reviews(self, number):
        return self._pull(number).reviews

    @route("POST", _REPO + "/pulls/{pull_number}/reviews")
    def create_review(self, number, commit_id, event, body, comments):
        pull = self._pull(number)
        pull.line_comments += [{**comment, "user": {"login": self.login}} for comment in comments]
        return self.add_review(pull, self.login, {"COMMENT": "COMMENTED"}[event], commit_id)

    @route("GET", _REPO + "/pulls/{pull_number}/comments")
    def list_line_comments(self, number):
        return self._pull(number).line_comments

    @route("POST", _REPO + "/statuses/{sha}", 201)
    def create_status(self, commit, **status):
        if len(status["description"]) > 140 or max(status["description"]) > "\uffff":
            raise Refusal(422, "Validation Failed")
        self.statuses.setdefault(commit, []).append(status)
        return status

    @route("GET", _REPO + "/issues/{issue_number}/comments")
    def list_comments(self, number):
        return self._pull(number).comments

    @route("POST", _REPO + "/issues/{issue_number}/comments", 201)
    def create_comment(self, number, body):
        return self.add_comment(self._pull(number), self.login, _within_limit(body))

    @route("PATCH", _REPO + "/issues/comments/{comment_id}")
    def edit_comment(self, comment_id, body):
        comment = self._comment(comment_id)[1]
        comment["body"] = _within_limit(body)
        return comment

    @route("DELETE", _REPO + "/issues/comments/{comment_id}", 204)
    def delete_comment(self, comment_id):
        pull, comment = self._comment(comment_id)
        pull.comments.remove(comment)

    def answer(self, method, address, body):
        """(status, content, headers)"""
        path, query = urlsplit(address).path, dict(parse_qsl(urlsplit(address).query))
        if path == "/graphql" and "viewer { login }" in body["query"]:  # the description covers only REST
            return 200, {"data": {"viewer": {"login": self.login}}}, {}
        [(name, match, template, status)] = [
            (name, match, template, status)
            for name, (verb, pattern, template, status) in _ROUTES.items()
            if verb == method and (match := pattern.fullmatch(path))
        ]
        self.calls.append(name)
        operation = Operation(method, template)
        self.problems += operation.request_problems(query, body)
        if self.read_only and method != "GET":
            raise Refusal(403, "Resource not accessible by integration")
        self._strike(name, after=False)
        filters = {key: value for key, value in query.items() if key not in ("page", "per_page")}
        content, headers = getattr(self, name)(*match.groups(), **filters, **body), {}
        self._strike(name, after=True)
        if self.requests_left is not None:
            self.requests_left -= 1
            headers |= {"X-RateLimit-Limit": 1000, "X-RateLimit-Remaining": self.requests_left}
        if isinstance(content, list):
            page, size = int(query.get("page", 1)), min(100, int(query.get("per_page", 30)))
            if content[page * size :]:
                headers["Link"] = f'<{self.url}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
            content = content[(page - 1) * size : page * size]
        content, problems = operation.response(status, content)
        self.problems += problems
        return status, content, headers

    def _strike(self, name, *, after):
        fault = self.faults.get(name)
        if fault and fault.times and fault.after == after:
            fault.times -= 1
            raise fault.refusal


def _within_limit(body):
    if len(body) > 65_536:
        raise Refusal(422, "Body is too long (maximum is 65536 characters)")
    return body


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        fake = self.server.fake
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        try:
            status, content, headers = fake.answer(self.command, self.path, body)
        except Refusal as refusal:
            status, content, headers = refusal.answer
        except Exception as error:
            fake.problems.append(f"{self.command} {self.path}: {error!r}")
            status, content, headers = 400, {"message": "The fake cannot answer this"}, {}
        data = b"" if content is None else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_DELETE = _serve

    def log_message(self, *args):
        pass


@contextlib.contextmanager
def running_fake(fake=None):
    require_description()
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.fake = fake = fake or FakeGitHub()
        fake.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield fake
        finally:
            server.shutdown()
    assert not fake.problems, fake.problems
