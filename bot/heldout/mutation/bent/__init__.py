"""New code that is made for the tests rather than for its users. The source suggests it, and the run confirms it."""
