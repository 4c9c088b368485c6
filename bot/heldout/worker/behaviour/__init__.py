"""The part of `grow`, `compare` and `hidden draft` that touches the project's code: recording calls, and replaying them."""
