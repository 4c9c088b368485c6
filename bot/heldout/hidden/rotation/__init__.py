"""Retiring worn cases and bringing in new ones."""
