import time
from collections import defaultdict, deque


class Limiter:
    """Allows each customer `limit` requests in any `window` seconds."""

    def __init__(self, limit, window, clock=None):
        self._limit, self._window, self._clock = limit, window, clock or time.monotonic
        self._allowed = defaultdict(deque)

    def remaining(self, customer):
        times = self._allowed[customer]
        while times and times[0] <= self._clock() - self._window:
            times.popleft()
        return self._limit - len(times)

    def allow(self, customer):
        if not self.remaining(customer):
            return False
        self._allowed[customer].append(self._clock())
        return True
