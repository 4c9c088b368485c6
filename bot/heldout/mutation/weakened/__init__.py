"""Tests that a change made weaker."""
