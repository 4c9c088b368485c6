"""The inputs that each function meets later. All of them are valid by its requirement.

WITHIN keeps to the ranges and lengths of the weak suite's calls. ACROSS crosses those bounds.
"""


def ints(r, low, high, shortest, longest):
    return [r.randint(low, high) for _ in range(r.randint(shortest, longest))]


def halves(r, low, high, shortest, longest):
    return [number / 2 for number in ints(r, 2 * low, 2 * high, shortest, longest)]


def word(r, letters, shortest, longest):
    return "".join(r.choices(letters, k=r.randint(shortest, longest)))


def interval(r, low, high):
    return sorted(ints(r, low, high, 2, 2))


WITHIN = {
    "clamp": lambda r: (r.randint(1, 12), 2, 10),
    "shipping": lambda r: (r.randint(200, 900), r.random() < 0.5),
    "median": lambda r: (sorted(halves(r, 1, 8, 3, 4)),),
    "unique": lambda r: (sorted(ints(r, 1, 5, 3, 3)),),
    "common": lambda r: (sorted(ints(r, 1, 5, 1, 3)), sorted(ints(r, 2, 7, 2, 3))),
    "chunks": lambda r: (sorted(ints(r, 1, 7, 1, 4)), r.randint(0, 3)),
    "position": lambda r: (sorted(ints(r, 1, 9, 3, 4)), r.randint(4, 8)),
    "truncate": lambda r: (word(r, "helo wid", 5, 16), r.randint(8, 10)),
    "is_leap": lambda r: (r.randint(2023, 2024),),
    "gcd": lambda r: (r.randint(7, 12), r.randint(5, 18)),
    "longest_run": lambda r: (word(r, "abc", 3, 5),),
    "discounted": lambda r: (r.randint(100, 1000), r.randint(10, 150)),
    "clock": lambda r: (r.randint(75, 4000),),
    "peak": lambda r: (ints(r, 1, 9, 3, 4),),
    "spread": lambda r: (sorted(halves(r, 1, 6, 2, 3)),),
    "overlap": lambda r: (r.randint(1, 2), r.randint(5, 9), r.randint(3, 4), r.randint(6, 8)),
}

ACROSS = {
    "clamp": lambda r: (r.randint(-60, 60), *interval(r, -40, 40)),
    "shipping": lambda r: (r.choice((r.randint(1, 20_000), 500 * r.randint(1, 9) + r.randint(0, 1))), r.random() < 0.5),
    "median": lambda r: (halves(r, -50, 50, 0, 9),),
    "unique": lambda r: (ints(r, -6, 6, 0, 12),),
    "common": lambda r: (ints(r, -6, 9, 0, 9), ints(r, -6, 9, 0, 9)),
    "chunks": lambda r: (ints(r, -20, 20, 0, 14), r.randint(-2, 16)),
    "position": lambda r: (sorted(ints(r, -15, 15, 0, 12)), r.randint(-20, 20)),
    "truncate": lambda r: (word(r, "abc XYZ.é", 0, 40), r.randint(3, 40)),
    "is_leap": lambda r: (r.choice((r.randint(1, 9999), 100 * r.randint(1, 99))),),
    "gcd": lambda r: (r.randint(-60, 60), r.randint(-60, 60)),
    "longest_run": lambda r: (word(r, "aX é", 0, 20),),
    "discounted": lambda r: (r.randint(0, 100_000), r.randint(-10, 110)),
    "clock": lambda r: (r.choice((r.randint(0, 4000), r.randint(0, 400_000))),),
    "peak": lambda r: (ints(r, -9, 9, 1, 12),),
    "spread": lambda r: (halves(r, -500, 500, 1, 12),),
    "overlap": lambda r: (*interval(r, -30, 30), *interval(r, -30, 30)),
}

# What counts as the same answer, where the requirement leaves a freedom. Given the arguments and the result.
MEANING = {
    "common": lambda arguments, result: sorted(result),
    "peak": lambda arguments, result: arguments[0][result] if result >= 0 else None,
    "spread": lambda arguments, result: round(result, 6),
}
