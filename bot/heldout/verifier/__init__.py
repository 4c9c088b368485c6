"""The optional model opinion."""
