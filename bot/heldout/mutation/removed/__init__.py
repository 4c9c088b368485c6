"""Guards, decorators, overrides and writes that a change removes: each is put back, to see if a test can tell.

Logging, caches and dead code are left alone. So is code that has moved to where the same tests still reach it, and a
function that is rewritten, or whose job a new decorator, middleware or limit of a schema may do. At most eight
removals are tried, guards first, and each can cost a run of the suite. A guard that could not be tried is said to be
not measured.
"""
