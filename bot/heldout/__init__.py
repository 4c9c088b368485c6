"""Mutation testing and hidden test cases for Python pull requests."""

__version__ = "0.1.0"
