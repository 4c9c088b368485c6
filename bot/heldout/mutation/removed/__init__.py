"""Guards, decorators, overrides and writes that a change removes: each is put back, to see if a test can tell."""
