"""Changing the set, on a maintainer's machine."""
