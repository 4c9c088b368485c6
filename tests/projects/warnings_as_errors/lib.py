import warnings

THRESHOLD = 3


def quiet(x):
    if x > THRESHOLD:  # caught
        warnings.warn("large", stacklevel=2)


def closes(path, close):
    file = open(path)  # noqa: SIM115
    box = [file]
    box.append(box)  # so that only the garbage collector finds the leak
    if close == 1:  # caught
        file.close()


def checked(x):
    return x + 2  # caught


def unchecked(x):
    return x + 2  # survives
