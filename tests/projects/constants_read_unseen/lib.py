READ_OFF_A_FUNCTION = 3  # caught
NEVER_READ = 4  # survives


def anchor():
    pass
