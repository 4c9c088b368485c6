"""Running the project's code: processes, limits, the sandbox and the workers."""
