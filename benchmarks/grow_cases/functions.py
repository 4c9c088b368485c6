"""Small functions for `heldout grow` to work on. Each docstring is the whole requirement."""


def clamp(value: int, low: int, high: int) -> int:
    """The nearest number from `low` to `high`. Needs low <= high."""
    if value < low:
        return low
    if value > high:
        return high
    return value


def shipping(grams: int, express: bool = False) -> int:
    """Cents: 400 up to 500 g, then 150 for each further 500 g begun. Express is double. Needs grams > 0."""
    extra = max(0, (grams - 1) // 500)
    price = 400 + 150 * extra
    return price * 2 if express else price


def median(values: list[float]) -> float:
    """The middle value, or the mean of the middle two. An empty list is a ValueError."""
    if not values:
        raise ValueError("no values")
    ordered = sorted(values)
    middle = len(ordered) // 2
    if len(ordered) % 2 == 1:
        return ordered[middle]
    return (ordered[middle - 1] + ordered[middle]) / 2


def unique(items: list[int]) -> list[int]:
    """Each item once, in the order of first appearance."""
    seen, kept = set(), []
    for item in items:
        if item in seen:
            continue
        seen.add(item)
        kept.append(item)
    return kept


def common(left: list[int], right: list[int]) -> list[int]:
    """The items that are in both, each once, in any order."""
    found = []
    for item in left:
        if item in right and item not in found:
            found.append(item)
    return found


def chunks(items: list[int], size: int) -> list[list[int]]:
    """Runs of `size` items; the last may be shorter. A size below 1 is a ValueError."""
    if size < 1:
        raise ValueError("size must be positive")
    return [items[start : start + size] for start in range(0, len(items), size)]


def position(ordered: list[int], target: int) -> int:
    """How many items of a sorted list are less than `target`."""
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) // 2
        if ordered[middle] < target:
            low = middle + 1
        else:
            high = middle
    return low


def truncate(text: str, width: int) -> str:
    """At most `width` characters, ending in "..." if any were cut. Needs width >= 3."""
    if len(text) <= width:
        return text
    return text[: width - 3] + "..."


def is_leap(year: int) -> bool:
    """By the Gregorian rule. Needs year >= 1."""
    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)


def gcd(a: int, b: int) -> int:
    """The greatest common divisor, which is never negative."""
    while b != 0:
        a, b = b, a % b
    return a if a >= 0 else -a


def longest_run(text: str) -> int:
    """The length of the longest stretch of one character."""
    best, current, previous = 0, 0, None
    for character in text:
        current = current + 1 if character == previous else 1
        previous = character
        best = max(best, current)
    return best


def discounted(cents: int, percent: int) -> int:
    """The price less a percentage, the discount rounded down. Outside 0 to 100 is a ValueError. Needs cents >= 0."""
    if percent < 0 or percent > 100:
        raise ValueError("percent out of range")
    return cents - cents * percent // 100


def clock(seconds: int) -> str:
    """M:SS, or H:MM:SS from one hour. Needs seconds >= 0."""
    minutes, rest = divmod(seconds, 60)
    if minutes < 60:
        return f"{minutes}:{rest:02d}"
    return f"{minutes // 60}:{minutes % 60:02d}:{rest:02d}"


def peak(values: list[int]) -> int:
    """The index of a largest value: any one, if several tie. Needs at least one value."""
    best = 0
    for index in range(1, len(values)):
        if values[index] > values[best]:
            best = index
    return best


def spread(values: list[float]) -> float:
    """The mean distance from the mean, to within rounding. Needs at least one value."""
    mean = sum(values) / len(values)
    return sum(abs(value - mean) for value in values) / len(values)


def overlap(start: int, end: int, other_start: int, other_end: int) -> int:
    """The length that two intervals share. Each needs its start <= its end."""
    return max(0, min(end, other_end) - max(start, other_start))
