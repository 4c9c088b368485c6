"""GitHub workflows: reading a repository's, learning from the one that tests it, and writing heldout's."""
