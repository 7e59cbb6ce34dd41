"""fascicle-bench's way of timing."""

import time
from collections.abc import Callable
from statistics import median
from typing import Any

Figures = dict[str, Any]
Timer = Callable[[], Figures]  # of something that is already compiled and checked


def time_bursts(call: Callable[[], Any], wait: Callable[[Any], Any]) -> Figures:
    """The median, after a warm-up, of bursts of calls. `wait` gets a burst's last result."""

    def burst(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        wait(result)
        return (time.perf_counter() - start) / calls

    burst(1)
    calls = max(1, min(50, int(5e-3 / burst(1))))
    seconds: list[float] = []
    while len(seconds) < 5 or sum(seconds) * calls < 0.1:
        seconds.append(burst(calls))
    return {"median_us": median(seconds) * 1e6}
