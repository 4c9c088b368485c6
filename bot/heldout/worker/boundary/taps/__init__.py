"""One module for each library at whose edge calls are watched. Each has `install(watch, module)`."""

import contextlib
import importlib
import sys

from ..watch import BoundaryWatch

# The library's module, and its tap.
_TAPS = {
    "httpx": "httpx",
    "httpx2": "httpx",
    "django.test.client": "django_client",
    "werkzeug.test": "werkzeug",
    "sqlalchemy": "sqlalchemy",
    "django.db.backends.utils": "django_sql",
    "sqlite3": "sqlite",
    "click.testing": "click",
    "typer.testing": "click",
    "subprocess": "subprocess",
    "unittest.mock": "mock",
    "mock.mock": "mock",
}


class Taps:
    def __init__(self, watch: BoundaryWatch) -> None:
        self._watch, self._waiting = watch, dict(_TAPS)
        with contextlib.suppress(ImportError):  # before the project takes `connect` from it
            importlib.import_module("sqlite3")
        self.install()

    def install(self) -> None:
        """Tap the libraries that the project has imported by now. One of an unknown version is left alone."""
        for name in self._waiting.keys() & sys.modules.keys():
            with contextlib.suppress(Exception):
                importlib.import_module(f"{__name__}.{self._waiting.pop(name)}").install(self._watch, sys.modules[name])
