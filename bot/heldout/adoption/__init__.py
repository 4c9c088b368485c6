"""Setting heldout up in a project, and checking that set-up."""
