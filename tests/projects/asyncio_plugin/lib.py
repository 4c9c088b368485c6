async def checked(x):
    return x + 2  # caught


async def unchecked(x):
    return x + 2  # survives
