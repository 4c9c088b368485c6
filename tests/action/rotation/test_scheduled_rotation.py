"""The scheduled job, on the fake GitHub."""

import re
from collections import Counter
from datetime import timedelta

import pytest

from heldout.errors import MeasureError
from heldout.git.remote import Remote
from heldout.git.repo import Repo
from heldout.hidden.cases.catalog import list_cases
from heldout.hidden.rotation.plan import CasesTried, RetirementEffect
from heldout.hidden.sealed.contents import now
from heldout.hidden.sealed.versions import load_version
from support.fake_github import FakeGitHub, Refusal, route, running_fake
from support.hosted import Hosted, banning
from support.sets import KEYS, backdate, open_editor, seal

REPO = "/repos/{owner}/{repo}"
BRANCH = "heldout/rotation"
SPARE = {"reserve/test_secret_spare.py": banning("spare")}


class FakeWithBranches(FakeGitHub):
    """Pull requests can be opened from a branch, and follow it."""

    def __init__(self):
        super().__init__()
        self.issues, self.branches, self.checkout = [], {}, None

    def get_pull(self, number):
        pull, (owner, branch) = self._pull(number), self.branches.get(int(number), ("fork", BRANCH))
        if owner == "o" and pull.state == "open":
            pull.head = self.checkout.git("rev-parse", branch)
        head = {"sha": pull.head, "ref": branch, "repo": {"full_name": f"{owner}/r"}}
        return super().get_pull(number) | {"head": head}

    def list_pulls(self, state="open", head=None):
        return super().list_pulls(state)

    @route("POST", REPO + "/pulls", 201)
    def create_pull(self, head, **fields):
        if any(
            pull.state == "open" and self.branches.get(number) == ("o", head) for number, pull in self.pulls.items()
        ):
            raise Refusal(422, "Validation Failed")
        number = self.add_pull("", author=self.login, **fields).number
        self.branches[number] = ("o", head)
        return self.get_pull(number)

    @route("PATCH", REPO + "/pulls/{pull_number}")
    def edit_pull(self, number, **fields):
        vars(self._pull(number)).update(fields)
        return self.get_pull(number)

    @route("GET", REPO + "/issues")
    def list_issues(self, state, creator):
        return [issue for issue in self.issues if issue["state"] == state]

    @route("POST", REPO + "/issues", 201)
    def create_issue(self, **fields):
        self.issues.append({"number": 100 + len(self.issues), "state": "open", "user": {"login": self.login}, **fields})
        return self.issues[-1]

    @route("PATCH", REPO + "/issues/{issue_number}")
    def edit_issue(self, number, **fields):
        self.issues[int(number) - 100].update(fields)
        return self.issues[int(number) - 100]


class Site(Hosted):
    def change_main(self, edit):
        self.checkout.git("checkout", "-q", "--detach", "main")
        edit(self.checkout)
        self.move("main", self.checkout.commit())

    def schedule(self):
        return self.run("schedule", {}, install="", python=self.python)

    def own_pulls(self, state="open"):
        return [pull for pull in self.fake.pulls.values() if pull.author == self.fake.login and pull.state == state]

    def cases_at(self, ref):
        return load_version(Repo(self.checkout.path), self.checkout.git("rev-parse", ref), KEYS, {}).cases

    def merge(self, pull):
        self.change_main(lambda checkout: checkout.git("merge", "-q", "--squash", pull.head))
        pull.state = "closed"


def days_ago(days):
    return f"{now() - timedelta(days=days):%Y-%m-%dT%H:%M:%SZ}"


@pytest.fixture
def site(tmp_path, project_python, sandbox, monkeypatch):
    def all_pass(cases, *_):  # test_rotate.py and the Gitea test run them
        passing = frozenset(case.id for case in list_cases(cases.active))
        return CasesTried(
            passing, Counter(case.file for case in list_cases(cases.usable_reserve)), lambda *_: made.comparison
        )

    monkeypatch.setattr("heldout.hidden.rotation.rotate._try_cases", all_pass)
    with running_fake(FakeWithBranches()) as fake:
        made = Site(tmp_path, fake).start()
        made.python, fake.checkout = str(project_python), made.checkout
        made.comparison = RetirementEffect()
        made.change_main(lambda checkout: seal(checkout, SPARE))
        yield made


@pytest.fixture
def worn(site):
    site.change_main(lambda checkout: backdate(checkout, 91))
    return site


def test_worn_set_gets_one_checked_pull_request_and_a_second_run_changes_nothing(worn, capsys):
    fork = worn.open()  # its branch has the rotation's name
    ran = worn.schedule()
    [pull] = worn.own_pulls()
    head = pull.head
    assert (ran.code, worn.fake.states(head), fork.title) == (0, ["pending", "success"], "A change")
    assert worn.cases_at(head).active.keys() == {"test_secret_spare.py"}
    assert "Retire 1 worn case and bring in 1" in pull.body
    assert not re.search("test_(secret|limits)", pull.body + worn.comment(pull) + ran.summary + capsys.readouterr().out)
    worn.schedule()
    assert (worn.own_pulls(), pull.head, len(worn.checker.requests)) == ([pull], head, 1)
    worn.merge(pull)
    assert "No case is worn" in worn.schedule().summary
    assert (worn.own_pulls(), worn.fake.issues) == ([], [])


def test_evaluations_in_the_comments_wear_a_young_set(site):
    site.change_main(lambda checkout: checkout.write({".heldout.yml": "hidden: {rotation: {evaluations: 1}}"}))
    site.ring(site.open(updated=days_ago(40)))
    assert "No case is worn" in site.schedule().summary
    site.ring(site.open(updated=days_ago(1)))
    site.fake.pulls[1].state = "closed"
    assert "Retire 1 worn case" in site.schedule().summary


def test_case_that_fails_on_a_recent_pull_request_stays_and_its_rotation_is_withdrawn(worn):
    worn.schedule()
    failing = worn.open({"shop.py": "broken"}, updated=days_ago(29))
    worn.ring(failing)
    assert "Keep 1 worn file" in worn.schedule().summary
    assert worn.own_pulls() == []
    failing.updated = days_ago(31)
    worn.schedule()
    assert len(worn.own_pulls()) == 1


def test_rotation_forced_by_hand_cannot_clear_a_failing_pull_request(site):
    site.ring(site.open({"shop.py": "broken"}, updated=days_ago(1)))
    site.checkout.git("checkout", "-q", "--detach", "main")
    space = open_editor(site.checkout)
    version = space.current()
    space.save(version, version.cases.rotated(frozenset(version.cases.active), frozenset(version.cases.reserve), now()))
    forced = site.fake.add_pull(site.checkout.commit())
    site.ring(forced)
    assert site.status(forced) == "failure"
    assert "retires cases that fail on a recent pull request" in site.comment(forced)


@pytest.mark.parametrize("what", ["the set moves on", "someone pushes code"])
def test_open_rotation_is_made_afresh_when(worn, what):
    worn.schedule()
    if what == "the set moves on":
        worn.change_main(lambda checkout: seal(checkout, {"test_secret_new.py": banning("new")}))
    else:
        worn.move(BRANCH, worn.commit(BRANCH, {"shop.py": "smuggled"}))
    worn.schedule()
    [pull] = worn.own_pulls()
    assert worn.checkout.git("rev-parse", f"{pull.head}~") == worn.checkout.git("rev-parse", "main")
    assert worn.status(pull) == "success"


def test_empty_reserve_keeps_one_issue_until_it_is_filled(worn):
    worn.change_main(lambda checkout: seal(checkout, dict.fromkeys(SPARE)))
    worn.fake.fail("create_issue", 502, after=True)
    worn.schedule()
    worn.change_main(lambda checkout: (seal(checkout, {"test_more.py": banning("more")}), backdate(checkout, 91)))
    worn.schedule()
    [issue] = worn.fake.issues
    assert (issue["title"], issue["state"]) == ("The hidden set needs 2 more cases in reserve", "open")
    worn.change_main(lambda checkout: seal(checkout, {**SPARE, "reserve/test_other.py": banning("other")}))
    worn.schedule()
    assert [issue["state"] for issue in worn.fake.issues] == ["closed"]


@pytest.mark.parametrize(
    ("comparison", "title", "said"),
    [
        (
            RetirementEffect(lost=("secret.py:3",)),
            "stronger cases in reserve",
            "misses mutants that are caught by 1 worn",
        ),
        (
            RetirementEffect(untold="secret"),
            "a fuller comparison to rotate",
            "not known whether the reserve catches as much",
        ),
    ],
    ids=["weaker", "untold"],
)
def test_reserve_not_shown_to_be_as_strong_gets_an_issue_and_no_rotation(worn, capsys, comparison, title, said):
    worn.comparison = comparison
    ran = worn.schedule()
    [issue] = worn.fake.issues
    assert (worn.own_pulls(), issue["title"]) == ([], f"The hidden set needs {title}")
    assert said in issue["body"]
    assert said in ran.summary
    assert not re.search("secret|test_limits", issue["body"] + ran.summary + capsys.readouterr().out)
    worn.comparison = RetirementEffect()
    worn.schedule()
    assert "will still catch every mutant" in worn.own_pulls()[0].body
    assert issue["state"] == "closed"


@pytest.mark.parametrize("store", ["", "hidden: {store: {kind: git, url: STORE}}"], ids=["repository", "git"])
def test_job_stopped_at_each_step_in_turn_loses_nothing(worn, store, monkeypatch):
    worn.checkout.git("init", "-q", "--bare", worn.folder / "store")
    policy = {".heldout.yml": store.replace("STORE", str(worn.folder / "store"))}
    worn.change_main(lambda checkout: (checkout.write(policy), seal(checkout)))
    before = worn.cases_at("main")

    def killed(*args, **options):
        raise KeyboardInterrupt

    for step in (
        "heldout.hidden.sealed.stores.base.Store.put",
        "heldout.action.rotation.job.commit_files",
        "heldout.git.remote.Remote.push",
        "heldout.github.proposals.ProposedPull.keep_open",
        "heldout.action.rotation.proposals.check_commit",
    ):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(step, killed)
            worn.schedule()
        assert worn.cases_at("main") == before
    worn.schedule()
    [pull] = worn.own_pulls()
    after = worn.cases_at(pull.head)
    assert worn.status(pull) == "success"
    assert {*after.layout.values(), *(file.content for file in after.archive)} == set(before.layout.values())


def test_slower_of_two_jobs_takes_up_the_others_pull_request(worn, monkeypatch):
    push = Remote.push

    def overtaken(*args):
        monkeypatch.setattr(Remote, "push", push)
        worn.schedule()
        push(*args)

    monkeypatch.setattr(Remote, "push", overtaken)
    assert worn.schedule().code == 0
    [pull] = worn.own_pulls()
    assert worn.fake.states(pull.head) == ["pending", "success", "success"]


def test_token_that_may_not_open_pull_requests_is_told_the_setting(worn):
    worn.fake.fail("create_pull", 403, "GitHub Actions is not permitted to create or approve pull requests.")
    with pytest.raises(MeasureError, match="Allow GitHub Actions to create"):
        worn.schedule()


def test_retired_cases_are_offered_after_the_merge_once_and_without_hidden_helpers(site):
    needy = {"test_needy.py": "import aid\ndef test_it(): pass", "aid.py": "", "reserve/test_r.py": banning("rare")}
    needy |= {"awaited.yml": "cases: [{name: a, call: 'asyncio:sleep', args: [0, 5], expect: 5}]"}
    needy |= {"reserve/test_s.py": banning("scarce")}
    policy = {".heldout.yml": "hidden: {rotation: {publish: tests/retired}}"}
    site.change_main(lambda checkout: (checkout.write(policy), seal(checkout, needy), backdate(checkout, 91)))
    site.schedule()
    [rotation] = site.own_pulls()
    site.merge(rotation)
    site.schedule()
    site.schedule()
    [offer] = site.own_pulls()
    paths = site.checkout.git("diff", "--name-only", "main", offer.head).split()
    assert [path.rpartition("_")[0] for path in paths] == ["tests/retired/test_awaited", "tests/retired/test_limits"]
    assert site.status(offer) == "success"
    offer.state = "closed"
    site.schedule()
    assert site.own_pulls() == []
