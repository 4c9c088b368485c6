"""functions.py by other means, with the same answer wherever the requirement gives one."""

import bisect
import calendar
import itertools
import math
import statistics


def clamp(value, low, high):
    return max(low, min(value, high))


def shipping(grams, express=False):
    return (250 + 150 * -(-grams // 500)) * (2 if express else 1)


def median(values):
    return statistics.median(values)


def unique(items):
    return list(dict.fromkeys(items))


def common(left, right):
    return [item for item in dict.fromkeys(left) if item in right]


def chunks(items, size):
    if size <= 0:
        raise ValueError(f"cannot make chunks of {size}")
    rest = iter(items)
    return list(iter(lambda: list(itertools.islice(rest, size)), []))


def position(ordered, target):
    return bisect.bisect_left(ordered, target)


def truncate(text, width):
    return f"{text[:width][:-3]}..." if text[width:] else text


def is_leap(year):
    return calendar.isleap(year)


def gcd(a, b):
    return math.gcd(a, b)


def longest_run(text):
    return max((len(list(run)) for _, run in itertools.groupby(text)), default=0)


def discounted(cents, percent):
    if percent not in range(101):
        raise ValueError(percent)
    return -(-cents * (100 - percent) // 100)


def clock(seconds):
    hours, minutes, rest = seconds // 3600, seconds // 60 % 60, seconds % 60
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def peak(values):
    return values.index(max(values))


def spread(values):
    mean = statistics.fmean(values)
    return statistics.fmean(abs(value - mean) for value in values)


def overlap(start, end, other_start, other_end):
    return len(range(max(start, other_start), min(end, other_end)))
