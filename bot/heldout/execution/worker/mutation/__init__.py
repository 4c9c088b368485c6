"""The mutation worker: runs chosen tests against one mutant at a time. `execution/bench.py` is its other end."""
