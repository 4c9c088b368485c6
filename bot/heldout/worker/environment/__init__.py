"""The process that runs `environment.setup`, and looks after what that leaves running."""
