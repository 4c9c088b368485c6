BY_VARS = 5  # caught
