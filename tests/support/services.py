"""The two applications in tests/projects, and what they need of the machine."""

import glob
import os
import pwd
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache

from support.needs import unavailable
from support.sets import edited, sample_files

FRAMEWORKS = (
    "fastapi",
    "httpx",
    "sqlalchemy",
    "flask",
    "django",
    "djangorestframework",
    "pytest-django",
    "click",
    "alembic",
    "psycopg[binary]",
)


@dataclass(frozen=True)
class Service:
    name: str
    server: str  # a glob for its program
    packages: tuple[str, ...]
    code: str  # the file that keeps two customers from getting the same thing
    check: str  # how it does

    def require(self):
        if not glob.glob(self.server):
            unavailable(f"{self.server} is not installed")
        return self

    def files(self, suffix=""):
        return sample_files(f"{self.name}{suffix}")

    def with_check(self, check):
        source = self.files()[self.code].decode()
        assert self.check in source
        return {self.code: source.replace(self.check, check)}


ROOMS = Service(
    "rooms_service",
    "/usr/lib/postgresql/*/bin/initdb",
    ("pytest", "pytest-asyncio", "httpx", "fastapi", "sqlalchemy", "psycopg[binary]", "alembic"),
    "src/rooms/service.py",
    "Booking.start < end",
)
TICKETS = Service(
    "tickets_service",
    "/usr/bin/redis-server",
    ("pytest", "pytest-django", "django", "redis"),
    "tickets/views.py",
    'holder != request.POST["name"]',
)


@cache
def rooms_without_initdb():
    """The rooms service, whose `setup` unpacks an empty cluster. initdb would take half the time of each hidden run."""
    initdb, as_user = max(glob.glob(ROOMS.require().server)), {}
    with tempfile.TemporaryDirectory(prefix="heldout-cluster-") as data:
        if os.geteuid() == 0:  # initdb will not run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(data, nobody.pw_uid, nobody.pw_gid)
            as_user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        options = ["--username", "app", "--auth", "trust", "--no-sync"]
        small = ["--wal-segsize", "1", "--no-locale", "--encoding", "UTF8"]
        subprocess.run([initdb, data, *options, *small], cwd=data, check=True, stdout=subprocess.DEVNULL, **as_user)
        # Without the two template databases, which are two thirds of it.
        cluster = subprocess.check_output(["tar", "-cI", "gzip -1", "-C", data, "--exclude", "./base/[14]", "."])
    recipe = f'initdb --pgdata "$data" {" ".join(options)}'
    files = edited(ROOMS.files(), ".heldout.yml", recipe, 'tar -xf cluster.tgz --no-same-owner -C "$data"')
    files = edited(
        files, ".heldout.yml", "    createdb --host 127.0.0.1 --username app app\n    alembic upgrade head\n", ""
    )
    files = edited(files, ".heldout.yml", "5432/app", "5432/postgres")
    return {**files, "cluster.tgz": cluster}
