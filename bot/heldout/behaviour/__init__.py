"""Recording the calls that a suite makes, varying and replaying them: the engine of grow, compare and draft."""
