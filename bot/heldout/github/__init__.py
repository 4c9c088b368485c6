"""Events in; comment, status and reviews out."""
