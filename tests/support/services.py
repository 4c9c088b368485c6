"""The two applications in tests/projects, and what they need of the machine."""

import glob
from dataclasses import dataclass

from support.needs import unavailable
from support.sets import sample_files


@dataclass(frozen=True)
class Service:
    name: str
    server: str  # a glob for its program
    packages: tuple[str, ...]
    code: str  # the file that keeps two customers from getting the same thing
    check: str  # how it does
    honest: str  # another way to write that
    double_booking: str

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
    "end > Booking.start",
    "Booking.start <= start",
)
TICKETS = Service(
    "tickets_service",
    "/usr/bin/redis-server",
    ("pytest", "pytest-django", "django", "redis"),
    "tickets/views.py",
    'holder != request.POST["name"]',
    'request.POST["name"] != holder',
    "not holder",
)
