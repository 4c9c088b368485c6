"""Trying new migrations: rows are taken from the base's tests, and put back before the migrations run."""
