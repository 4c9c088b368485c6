"""The part of `grow`, `compare` and `hidden draft` that touches the project's code: it records and replays calls."""
