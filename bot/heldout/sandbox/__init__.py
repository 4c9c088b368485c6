"""Starting processes in isolation, talking to them, and keeping secrets from them."""
