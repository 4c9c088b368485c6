"""The mutation worker: runs chosen tests against one mutant at a time. `mutation/run/worker.py` is its other end."""
