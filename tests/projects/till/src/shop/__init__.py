"""A till with refunds, and a rate limiter."""
