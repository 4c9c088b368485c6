"""From mutants to their statuses."""
