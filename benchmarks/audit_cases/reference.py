def methodkey(owner: int, first: int, second: str, /):
    return (first, second)
