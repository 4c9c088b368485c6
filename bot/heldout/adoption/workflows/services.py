"""The service containers of a project's test job, as heldout's own job can start them."""

import re
from dataclasses import dataclass

from heldout.adoption.workflows.reading import Table, items, table
from heldout.adoption.workflows.testing import TestJob

# A job in a container reaches its services by name, so it need not say their ports.
_USUAL_PORTS = {
    "postgres": 5432, "postgis": 5432, "pgvector": 5432, "timescale": 5432, "redis": 6379, "valkey": 6379,
    "mysql": 3306, "mariadb": 3306, "mongo": 27017, "memcached": 11211, "rabbitmq": 5672, "elasticsearch": 9200,
}  # fmt: skip
_PORT = re.compile(r"(?:[\d.]+:)??(?:(\d{1,5}):)?(\d{1,5})(?:/tcp)?", re.ASCII)
# The tested code talks to a service, and through one of these could reach the runner, which holds the key.
_REACHES_THE_RUNNER = re.compile(r"(?<!\S)(--(privileged|volumes?|volumes-from|mount|cap-add|pid|device)\b|-v\b)")


class Unusable(Exception):
    """A service that cannot be copied. The message completes "because ..."."""


@dataclass(frozen=True)
class Service:
    name: str
    keys: Table  # what heldout's workflow says of it, apart from the ports
    ports: dict[int, int]  # the runner's port for each of the container's

    @property
    def block(self) -> Table:
        return {**self.keys, "ports": [f"{outer}:{inner}" for inner, outer in self.ports.items()]}

    @property
    def has_recipe(self) -> bool:
        """Whether the manual shows how to start one like it with `environment.setup`."""
        return bool(re.search("postgres|postgis|redis", self.keys["image"]))


def read_service(tests: TestJob, name: str, given: object) -> Service | None:
    """One entry of `services`. None if its image is empty, which is how a matrix switches a service off."""
    source = table(given) or {"image": given}
    keys = {key: tests.filled(source[key]) for key in ("image", "options", "command", "entrypoint") if key in source}
    env = {key: tests.filled(value) for key, value in table(source.get("env")).items()}
    listed = [tests.filled(port) for port in items(source.get("ports"))]
    if not keys.get("image"):
        return None
    if "credentials" in source or any("${{" in each for each in (name, *keys.values(), *env, *env.values(), *listed)):
        raise Unusable("it uses a secret or an expression")
    if "volumes" in source or _REACHES_THE_RUNNER.search(keys.get("options", "")):
        raise Unusable("it has volumes or privileges, through which a pull request could reach the runner")
    if not (ports := _ports(listed) or _usual_port(keys["image"])):
        raise Unusable("it names no TCP port")
    return Service(name, {**keys, "env": env} if env else keys, ports)


def _ports(listed: list[str]) -> dict[int, int]:
    """Where the job leaves the choice of a port to Docker, it is the container's own: the config has to name it."""
    pairs = ((int(found[2]), int(found[1] or found[2])) for found in map(_PORT.fullmatch, listed) if found)
    return {inner: outer for inner, outer in pairs if 0 < outer < 1 << 16}


def _usual_port(image: str) -> dict[int, int]:
    return next(({port: port} for word, port in _USUAL_PORTS.items() if word in image), {})
