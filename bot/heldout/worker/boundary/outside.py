"""Outside the sandbox: whether the tests may have met a server, and keeping a variation from meeting one."""

import sys
from typing import Any

from ..mutation.observe.connections import may_be_connected
from .watch import BoundaryWatch

_LEAVING = ("socket.connect", "socket.sendto", "subprocess.Popen", "os.system", "os.posix_spawn", "os.exec")


class Outside:
    def __init__(self, watch: BoundaryWatch) -> None:
        self._watch, self._has_left = watch, False
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _LEAVING:
            if self._watch.variations is not None:
                raise PermissionError("heldout lets no varied call leave its process outside the sandbox")
            self._has_left |= self._watch.item is not None or event.startswith("socket")

    @property
    def may_be_connected(self) -> bool:
        """It stays so for all later tests, which may share the connection."""
        self._has_left = self._has_left or may_be_connected()
        return self._has_left
