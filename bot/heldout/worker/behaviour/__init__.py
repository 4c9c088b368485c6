"""The part of `heldout grow` that touches the project's code: recording calls, trying inputs, running the result."""
