"""What every timing beside a peer shares."""

import ctypes
import itertools
import os
import time
from collections.abc import Callable


def tune_allocator() -> None:
    """Makes glibc keep freed memory, so that a peer's temporaries cost no page faults."""
    trim_threshold, mmap_max, arena_max = -1, -4, -8
    for key, value in [(trim_threshold, 2**31 - 1), (mmap_max, 0), (arena_max, 1)]:
        ctypes.CDLL(None).mallopt(key, value)


def tune_threads() -> None:
    """LLVM's idle OpenMP threads would spin for 0.2 s, on the cores that JAX's threads need."""
    os.environ.setdefault("KMP_BLOCKTIME", "1")


def seconds_of(call: Callable[[], object], times: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(times):
        call()
    return (time.perf_counter() - start) / times


def best_seconds(
    *calls: Callable[[], object], budget: float = 0.02, long: float = 0.2
) -> list[float]:
    """The least time of each warm call, over about `budget` seconds and three runs at least; or two,
    if they are `long`. The calls take turns, so that a slow spell of the machine falls on all."""
    best = [seconds_of(call) for call in calls]
    for turn, (index, call) in itertools.product(range(2), enumerate(calls)):
        if turn > 0 and best[index] > long:
            continue
        # Short calls are timed in batches, beside which the clock costs nothing.
        batch = max(1, int(1e-4 / best[index]))
        # The first run of a turn may still share the cores with the last call's threads.
        end = time.perf_counter() + max(budget / 2, min(2.5 * best[index], 0.03))
        while time.perf_counter() < end:
            best[index] = min(best[index], seconds_of(call, batch))
    return best
