"""Hidden cases: sealing, stores, running and the guard."""
