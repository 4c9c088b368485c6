def step(total):
    return abs(total)


def make_adder():
    return lambda x: x + 2  # caught


def afterwards(x):
    if x:
        return x + 2  # caught
    return x - 2  # unrun


def outer(count):
    for _ in range(count):
        step(count)
    return count + 2  # caught
