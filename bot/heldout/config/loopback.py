"""The hosts that are this machine: the only ones that a credential may be sent to over plain http."""

LOOPBACK = ("localhost", "127.0.0.1", "::1")
