"""functions.py again, using every freedom that the requirements leave.

Input that a function "needs" not to get is refused, ties go the other way, and a free order is another order.
"""

import math


def _need(condition):
    if not condition:
        raise ValueError("outside the requirement")


def clamp(value, low, high):
    _need(low <= high)
    return sorted((low, value, high))[1]


def shipping(grams, express=False):
    _need(grams > 0)
    return (400 + 150 * ((grams + 499) // 500 - 1)) << bool(express)


def median(values):
    _need(values)
    ordered = sorted(values)
    return ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2


def unique(items):
    return sorted(set(items), key=items.index)


def common(left, right):
    return sorted(set(left) & set(right), reverse=True)


def chunks(items, size):
    _need(size > 0)
    made = []
    for index, item in enumerate(items):
        if index % size == 0:
            made.append([])
        made[-1].append(item)
    return made


def position(ordered, target):
    return sum(item < target for item in ordered)


def truncate(text, width):
    _need(width >= 3)
    return text if len(text) <= width else text[: width - 3].ljust(width, ".")


def is_leap(year):
    _need(year >= 1)
    return year % (400 if year % 100 == 0 else 4) == 0


def gcd(a, b):
    return gcd(b, a % b) if b else abs(a)


def longest_run(text):
    length = 0
    while any(character * (length + 1) in text for character in set(text)):
        length += 1
    return length


def discounted(cents, percent):
    _need(cents >= 0 and 0 <= percent <= 100)
    return cents - divmod(cents * percent, 100)[0]


def clock(seconds):
    _need(seconds >= 0)
    parts = [seconds // 3600, seconds // 60 % 60, seconds % 60][seconds < 3600 :]
    return ":".join([str(parts[0]), *(str(part).zfill(2) for part in parts[1:])])


def peak(values):
    _need(values)
    return max(range(len(values)), key=lambda index: (values[index], index))


def spread(values):
    _need(values)
    mean = math.fsum(value / len(values) for value in values)
    return math.fsum(abs(value - mean) / len(values) for value in values)


def overlap(start, end, other_start, other_end):
    _need(start <= end and other_start <= other_end)
    return 0 if end <= other_start or other_end <= start else min(end, other_end) - max(start, other_start)
