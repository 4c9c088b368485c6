"""Running cases on one version of a project."""
