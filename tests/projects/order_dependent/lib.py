_ready = []


def start():
    _ready.append(1)


def lazy():
    if len(_ready) < 1:
        start()
    return _ready[0]


def unchecked(x):
    return x + 2  # survives


def checked(x):
    return x + 2  # caught


def starts_itself(ready):
    if not ready:  # survives
        start()
    return _ready[0]
