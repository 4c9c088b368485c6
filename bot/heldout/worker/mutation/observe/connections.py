"""Whether a test talked to a server in a way that has no audit event: from C, or over a connection kept open."""

import _socket
import contextlib
import os
import resource
import stat
import sys

# Clients that connect from C. Others are noticed by the connections that they keep.
_NATIVE_CLIENTS = frozenset(
    {
        "MySQLdb", "_mysql_connector", "confluent_kafka", "cx_Oracle", "glide", "grpc", "ibm_db", "ldap", "mariadb",
        "oracledb", "psycopg", "psycopg2", "pycurl", "pylibmc", "pymssql", "pyodbc", "zmq",
    }
)  # fmt: skip


class Connections:
    """No test can hear from a server without giving up the processor, which the kernel counts."""

    def __init__(self, *, has_servers: bool, own_network: bool) -> None:
        self.calls_connect = False  # through ctypes
        self._has_servers, self._own_network = has_servers, own_network
        self._counts = (0, 0)

    def talked(self) -> bool:
        """Whether this process may have talked to a server since the last look. If in doubt, it has."""
        if self._own_network and not self._has_servers:
            return False
        before, self._counts = self._counts, (resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw, self._segments())
        if self._counts == before:
            return False
        return self._has_servers or self.calls_connect or may_be_connected()

    def _segments(self) -> int:
        """Count the network's TCP traffic, which also shows a server that answered before the test had to wait."""
        if not self._own_network:
            return 0
        with open("/proc/self/net/snmp", "rb", buffering=0) as file:
            names, values = (line.split() for line in file.read().splitlines() if line.startswith(b"Tcp:"))
        return int(values[names.index(b"OutSegs")])


def may_be_connected() -> bool:
    return not _NATIVE_CLIENTS.isdisjoint(sys.modules) or _holds_connection()


def _holds_connection() -> bool:
    """Whether a socket of this process is connected to one of another."""
    own, peers = set(), set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            if descriptor > 2 and stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                blocking, connection = os.get_blocking(descriptor), _socket.socket(fileno=descriptor)
                try:
                    own.add(connection.getsockname())
                    peers.add(connection.getpeername())
                finally:
                    os.set_blocking(connection.detach(), blocking)  # a default timeout would have changed it
    return any(peers - own)
