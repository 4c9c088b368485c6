"""What a caller may ask of the engine."""

from collections.abc import Callable
from dataclasses import dataclass

# Told the stage, how much of it is done, and its total (0 while that is unknown).
Progress = Callable[[str, int, int], None]


def no_progress(stage: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class MutationOptions:
    jobs: int | None = None  # None: the usable cores
    exhaustive: bool = False
    no_cache: bool = False
    shard: tuple[int, int] | None = None
    budget: float | None = None  # None: the config's
    pytest_args: tuple[str, ...] = ()
    is_gated: bool = False  # a verdict depends on the score, so nothing may be left out while there is budget

    @property
    def is_first_shard(self) -> bool:
        """Whether this run does the work that is not shared out. A run with no shards does."""
        return self.shard is None or self.shard[0] == 1
