from typing import Annotated

from annotated_types import Interval


class Limiter:
    def __init__(
        self, limit: Annotated[int, Interval(ge=1, le=4)], window: Annotated[int, Interval(ge=1, le=60)], clock
    ):
        self.limit, self.window, self.clock, self.log = limit, window, clock, []

    def remaining(self, customer: str):
        return self.limit - sum(who == customer and self.clock() - when < self.window for who, when in self.log)

    def allow(self, customer: str):
        allowed = self.remaining(customer) > 0
        if allowed:
            self.log.append((customer, self.clock()))
        return allowed
