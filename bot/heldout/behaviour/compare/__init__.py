"""Calls on which a change behaves differently from its base."""
