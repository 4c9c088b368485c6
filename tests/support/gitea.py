"""A real Gitea on loopback. Its API is close enough to GitHub's for comments, statuses and branch protection."""

import contextlib
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
from itertools import groupby
from pathlib import Path

import requests

from support.needs import program

_SETTINGS = """
WORK_PATH = {home}
RUN_USER = {user}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
PATH = {home}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
ENABLED = false
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
"""
_PASSWORD = "only-for-a-test"


def wait_for(what, look, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return found


class Gitea:
    """`owner` is the site's administrator. `tokens` holds each user's token."""

    def __init__(self, url):
        self.url = url
        self.api_url = f"{url}/api/v1"
        self.tokens = {}

    def request(self, method, path, body=None, *, user="owner"):
        headers = {"Authorization": f"token {self.tokens[user]}"}
        return requests.request(method, self.api_url + path, json=body, headers=headers, timeout=60)

    def call(self, method, path, body=None, *, user="owner"):
        answer = self.request(method, path, body, user=user)
        assert answer.ok, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json() if answer.content else None

    def sign_in(self, name):
        body = {"name": "test", "scopes": ["all"]}
        answer = requests.post(f"{self.api_url}/users/{name}/tokens", json=body, auth=(name, _PASSWORD), timeout=60)
        self.tokens[name] = answer.json()["sha1"]

    def add_user(self, name):
        user = {"username": name, "email": f"{name}@example.invalid", "password": _PASSWORD}
        self.call("POST", "/admin/users", user | {"must_change_password": False})
        self.sign_in(name)

    def repository(self, name, writers):
        self.call("POST", "/user/repos", {"name": name, "private": True, "default_branch": "main"})
        for writer in writers:
            if writer not in self.tokens:
                self.add_user(writer)
            self.call("PUT", f"/repos/owner/{name}/collaborators/{writer}", {"permission": "write"})
        return GiteaRepository(self, f"owner/{name}")


class GiteaRepository:
    def __init__(self, server, name):
        self.server, self.name = server, name

    def call(self, method, path, body=None, *, user="owner"):
        return self.server.call(method, f"/repos/{self.name}{path}", body, user=user)

    def push(self, checkout, branch, user="owner"):
        address = self.server.url.replace("://", f"://{user}:{self.server.tokens[user]}@")
        checkout.git("push", "-q", f"{address}/{self.name}.git", f"HEAD:refs/heads/{branch}")
        wait_for("the branch", lambda: self.server.request("GET", f"/repos/{self.name}/branches/{branch}").ok)
        return checkout.git("rev-parse", "HEAD")

    def require_status(self, branch="main"):
        rule = {"enable_status_check": True, "status_check_contexts": ["heldout"], "block_admin_merge_override": True}
        self.call("POST", "/branch_protections", {"rule_name": branch, **rule})

    def open_pull(self, branch, user):
        return self.call("POST", "/pulls", {"title": branch, "head": branch, "base": "main"}, user=user)["number"]

    def pull_at(self, number, head):
        """Gitea moves a pull request's head a moment after the push."""

        def look():
            listed = [pull for pull in self.call("GET", "/pulls") if pull["number"] == number]
            return listed[0] if listed and listed[0]["head"]["sha"] == head else None

        return wait_for("the pull request's head", look)

    def comments(self, number):
        return self.call("GET", f"/issues/{number}/comments")

    def states(self, commit):
        """The states in turn. One that is posted again, with the advice, counts once."""
        statuses = sorted(self.call("GET", f"/statuses/{commit}"), key=lambda status: status["id"])
        return [state for state, _ in groupby(each["status"] for each in statuses if each["context"] == "heldout")]

    def merge(self, number, user):
        """Gitea's final answer, once it has finished working out whether there is a conflict."""

        def look():
            answer = self.server.request("POST", f"/repos/{self.name}/pulls/{number}/merge", {"Do": "merge"}, user=user)
            return None if "try again later" in answer.text else [answer]

        return wait_for("an answer to the merge", look)[0]


@contextlib.contextmanager
def running_gitea():
    gitea = program("gitea")
    # Gitea will not run as root. `nobody` cannot enter pytest's folders, nor perhaps the one that gitea is in.
    account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    with tempfile.TemporaryDirectory(prefix="heldout-gitea-") as home:
        options = {"cwd": home, "env": {"HOME": home, "USER": account.pw_name, "PATH": os.environ["PATH"]}}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        settings = Path(home, "app.ini")
        settings.write_text(_SETTINGS.format(home=home, port=port, user=account.pw_name))
        if os.geteuid() == 0:
            gitea = shutil.copy(gitea, home)
            options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            for path in (home, settings):
                os.chown(path, account.pw_uid, account.pw_gid)
        command = [gitea, "--config", settings]
        owner = ["--admin", "--username", "owner", "--password", _PASSWORD, "--email", "owner@example.invalid"]
        for words in (["migrate"], ["admin", "user", "create", *owner]):
            done = subprocess.run([*command, *words], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr
        process = subprocess.Popen([*command, "web"], stdout=subprocess.DEVNULL, **options)
        try:
            server = Gitea(f"http://127.0.0.1:{port}")
            wait_for("Gitea to start", lambda: _answers(process, server))
            server.sign_in("owner")
            yield server
        finally:
            process.kill()
            process.wait()


def _answers(process, server):
    assert process.poll() is None, "Gitea ended"
    with contextlib.suppress(requests.ConnectionError):
        return requests.get(f"{server.api_url}/version", timeout=60).ok
    return False
