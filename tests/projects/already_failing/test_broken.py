import missing_package  # noqa: F401
