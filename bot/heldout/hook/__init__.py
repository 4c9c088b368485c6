"""A coding agent's stop hook: what can be found in its working tree before it pushes, with no key."""
