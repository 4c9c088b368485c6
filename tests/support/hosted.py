"""A project hosted on the fake GitHub, with the action run on it in this process."""

import json
import re
from dataclasses import dataclass, replace
from functools import partial

from heldout.action import ActionInputs, run_action
from heldout.check import CheckOutcome
from heldout.config.hidden import HiddenConfig
from heldout.git.diff import change_between
from heldout.github.api import Api
from heldout.github.job import Job
from heldout.hidden.guard import guard
from heldout.hidden.guard.approval import is_approved
from heldout.hidden.results import CaseResult, Details, Graded, Kind, Outcome, Standing
from heldout.hidden.sealed.keys import load_keys
from heldout.hidden.sealed.versions import load_version, read_lock
from heldout.model.reasons import Reason, ReasonCode
from heldout.mutation.options import MutationOptions
from heldout.verdict import decide
from support.reports import passed_report
from support.repos import Checkout
from support.sets import KEY, seal


def banning(word):
    return f"def test_secret_limit():\n    assert {word!r} not in open('shop.py').read()\n"


CASES = {"test_limits.py": banning("broken")}
FAILING_CASE = "test_limits.py::test_secret_limit"
SETTINGS = ActionInputs(
    "pip install pytest", "python3", "", MutationOptions(jobs=1, no_cache=True), True, 5, repeat_budget=0
)


@dataclass
class Ran:
    code: int
    summary: str
    outputs: dict


class QuickCheck:
    """Stands in for the pipeline, with the real guard. A case fails if shop.py has a word that the set bans.

    The cases need the fixtures of a change that has a conftest.py.
    """

    def __init__(self):
        self.requests = []
        self.mutants = ()
        self.clears_failures = False
        self.meanwhile = []  # things that happen while a check runs, one for each check

    def __call__(self, request):
        self.requests.append(request)
        if self.meanwhile:
            self.meanwhile.pop(0)()
        change = change_between(request.repo, request.base, request.head)
        own = partial(guard, request.repo, change, load_keys(request.env), request.review, request.env)
        return self.hidden_only(request, request.base, (request.guard or own)(self.clears_failures))

    def hidden_only(self, request, rules, guarded=None):
        repo, keys = request.repo, load_keys(request.env)
        change = change_between(repo, request.base, request.head)
        evaluated = bool(keys) and request.evaluations_left != 0
        cases = b"".join(load_version(repo, rules, keys, request.env).cases.active.values()) if evaluated else b""
        broken = any(word in repo.read(request.head, "shop.py") for word in re.findall(rb"'(\w+)' not in", cases))
        own_fixtures = "conftest.py" in change.paths
        approved = is_approved(repo, request.base, request.head, request.review, keys, HiddenConfig())
        found = {
            ReasonCode.FIXTURES_UNAPPROVED: own_fixtures and not approved,
            ReasonCode.HIDDEN_NOT_RUN: not keys,
            ReasonCode.BUDGET_SPENT: request.evaluations_left == 0,
            ReasonCode.HIDDEN_REGRESSION: broken,
        }
        refusals = guarded.refusals if guarded else ()
        reasons = (*refusals, *(Reason(code, f"Because of {code}.") for code, holds in found.items() if holds))
        report = passed_report(
            verdict=decide(reasons), reasons=reasons, guard=guarded, commits=change.commits, mutants=self.mutants
        )
        report = replace(report, hidden_detail=replace(report.hidden_detail, own_fixtures=int(own_fixtures)))
        if not evaluated:
            return CheckOutcome(replace(report, hidden=None, hidden_detail=None, gap=None))
        failure = Graded(Standing.BROKEN, CaseResult(FAILING_CASE, FAILING_CASE, Kind.PYTEST, Outcome.FAILED))
        details = Details(request.base, request.head, (failure,) if broken else ())
        return CheckOutcome(report, details, True, read_lock(repo, rules).blob, b"sealed")


class Hosted:
    """`checkout` is the repository as GitHub holds it. Its `main` has a hidden set."""

    def __init__(self, folder, fake):
        self.folder, self.fake = folder, fake
        self.checkout = Checkout(folder / "server/o/r.git")
        self.checker = QuickCheck()
        self.url = f"file://{folder}/server/o/r"
        self.seconds = 0  # the action's clock

    def wait(self, seconds):
        self.seconds += seconds

    def start(self, files=None, cases=CASES):
        self.checkout.write({"shop.py": "price = 0\n", **(files or {})})
        seal(self.checkout, cases)
        self.checkout.commit()
        return self

    def commit(self, start, files=None, *, cases=None, reason=None, message="change"):
        """A commit that is on no branch, as a fork's is."""
        self.checkout.git("checkout", "-q", "--detach", start)
        self.checkout.write(files or {})
        if cases or reason:
            seal(self.checkout, cases, reason)
        return self.checkout.commit(message=message)

    def move(self, branch, commit):
        self.checkout.git("update-ref", f"refs/heads/{branch}", commit)

    def open(self, files=None, *, cases=None, reason=None, **fields):
        files = files or ({} if cases else {"shop.py": f"price = {len(self.fake.pulls) + 1}\n"})
        return self.fake.add_pull(self.commit(fields.get("base", "main"), files, cases=cases, reason=reason), **fields)

    def push(self, pull, files=None, *, by=None, **options):
        """Add a commit, and run the action as the guarded set-up would."""
        files = {"pushed.py": f"n = {len(self.fake.calls)}\n"} if files is None else files
        pull.head = self.commit(pull.head, files, message=f"push {len(self.fake.calls)}")
        return self.ring(pull, by=by, **options)

    def ring(self, pull, event="pull_request", *, by=None, conclusion="success", **options):
        run = {"event": event, "head_sha": pull.head, "actor": {"login": by or pull.author}, "conclusion": conclusion}
        return self.run("workflow_run", {"workflow_run": run}, **options)

    def environment(self, name, event):
        for file, content in {"event": json.dumps(event), "summary": "", "outputs": ""}.items():
            (self.folder / file).write_text(content)
        return {
            "GITHUB_EVENT_NAME": name,
            "GITHUB_EVENT_PATH": str(self.folder / "event"),
            "GITHUB_STEP_SUMMARY": str(self.folder / "summary"),
            "GITHUB_OUTPUT": str(self.folder / "outputs"),
            "GITHUB_REPOSITORY": "o/r",
            "GITHUB_API_URL": self.fake.url,
            "GITHUB_SERVER_URL": self.url.removesuffix("/o/r"),
            "GITHUB_RUN_ID": "77",
            "GITHUB_TOKEN": "dummy-token",
            "RUNNER_TEMP": str(self.folder),
            "HELDOUT_KEY": KEY.secret,
        }

    def run(self, name, event, *, env=None, **settings):
        job = Job(self.environment(name, event) | (env or {}))
        api = Api(job.api_url, job.repository, job.token, sleep=self.wait, clock=lambda: self.seconds)
        code = run_action(job, replace(SETTINGS, **settings), api, self.checker, self.checker.hidden_only)
        outputs = dict(line.split("=", 1) for line in (self.folder / "outputs").read_text().splitlines())
        return Ran(code, (self.folder / "summary").read_text(), outputs)

    def comment(self, pull):
        [comment] = pull.comments
        return comment["body"]

    def status(self, pull):
        return self.fake.states(pull.head)[-1]
