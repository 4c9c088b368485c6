"""Which mutants, which tests, in what order."""
