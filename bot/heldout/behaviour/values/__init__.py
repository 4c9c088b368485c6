"""The values that a parameter is meant for, and more of their kind."""
