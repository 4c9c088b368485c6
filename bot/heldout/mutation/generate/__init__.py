"""From source files to mutants."""
