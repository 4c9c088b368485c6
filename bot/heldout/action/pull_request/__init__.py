"""Checking a pull request, and publishing the result."""
