"""When a command needs the sandbox."""

from collections.abc import Mapping

from heldout.ci import in_ci
from heldout.errors import UsageError
from heldout.sandbox.bubblewrap import Isolation, trusted_isolation
from heldout.sandbox.secrets import credentials


def choose_isolation(env: Mapping[str, str], *, no_sandbox: bool, needed: bool = False) -> Isolation:
    """The sandbox in CI, beside a key or a token, and where it is `needed`. Whether it works is not checked here."""
    if no_sandbox and in_ci(env):
        raise UsageError("--no-sandbox is refused in CI, where the code may be anyone's. Install bubblewrap.")
    if not no_sandbox and (needed or in_ci(env) or credentials(env)):
        return Isolation.SANDBOX
    return trusted_isolation()
