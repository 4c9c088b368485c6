"""The base's tests on the merged product: which of them the change breaks, and what it does with those."""
