"""The change: merge base, changed lines, trees."""
