"""A repository on a real Gitea, checked by the shipped workflow under act."""

import subprocess
import sys

from support.act import TOP, Act
from support.repos import Checkout
from support.sets import as_bytes
from support.shop import without_comparison


class Site:
    """A protected repository with a hidden set, where `agent` opens pull requests and `bot` is the action."""

    def __init__(self, folder, gitea, project, cases, environment=None, compares=False):
        """The install gives the project pytest, or else a copy of `environment`'s packages, which is much quicker."""
        self.folder, self.gitea = folder, gitea
        self.remote = gitea.repository("shop", ["agent", "bot"])
        self.checkout = Checkout(folder / "shop")
        self.checkout.env = {"HELDOUT_KEY_FILE": str(folder / "key")}
        self.checkout.commit(project if compares else without_comparison(as_bytes(project)))
        assert (
            self.checkout.heldout("hidden", "init", "--key-file", folder / "key", env={"HELDOUT_KEY_FILE": ""}).code
            == 0
        )
        self.seal(cases)
        self.checkout.commit()
        self.remote.push(self.checkout, "main")
        self.remote.require_status()
        workflow = (TOP / "templates/workflows/heldout.yml").read_text()
        # Under act there is no network. The install's sandbox shows the folder that UV_FIND_LINKS names.
        if environment:
            # Naming uv gets an environment without pip. Most of Django's files are translations, slow to delete.
            copy = 'tar -cC "$UV_FIND_LINKS" --exclude "contrib/*/locale" . | tar -xC "$VIRTUAL_ENV/lib"'
            packages, install = environment / "lib", f"uv -V && {copy}"
        else:
            packages, install = folder / "wheels", "uv pip install --no-index pytest"
            subprocess.run([sys.executable, "-m", "pip", "download", "-q", "--dest", packages, "pytest"], check=True)
        workflow = workflow.replace(
            "pip install -e . pytest", f"{install}\n          python: {sys.executable}\n          repeat-budget: 0"
        )
        self.act = Act(folder / "act", f"{workflow}env: {{UV_FIND_LINKS: '{packages}'}}\n")

    def seal(self, cases, *options):
        (self.folder / "cases").mkdir(exist_ok=True)
        for name, content in as_bytes(cases).items():
            (self.folder / "cases" / name).write_bytes(content)
        sealed = self.checkout.heldout("hidden", "seal", self.folder / "cases", *options)
        assert sealed.code == 0, sealed.text

    def push(self, branch, files, number=None):
        """Commit, push, open a pull request unless there is one, and run the workflow that this sets off."""
        self.checkout.commit(files)
        head = self.remote.push(self.checkout, branch, "agent")
        number = number or self.remote.open_pull(branch, "agent")
        self.remote.pull_at(number, head)
        ran = self.act.run(
            "workflow_run",
            {"workflow_run": {"event": "pull_request", "head_sha": head, "actor": {"login": "agent"}}},
            server_url=self.gitea.url,
            api_url=self.gitea.api_url,
            repository=self.remote.name,
            secrets={"GITHUB_TOKEN": self.gitea.tokens["bot"], "HELDOUT_KEY": (self.folder / "key").read_text()},
        )
        assert ran.code == 0, ran.log
        return number, head, ran.log
