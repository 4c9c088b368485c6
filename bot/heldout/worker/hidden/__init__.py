"""Runs hidden cases, and reports what happened without judging it."""
