"""The base's tests as fixtures: what crosses the product's boundaries in them, on the base and on the merge."""
