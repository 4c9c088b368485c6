"""Tests proposed for surviving mutants."""
