"""Runs the tests with taps on the product's boundaries, and makes other calls in the place of theirs."""
