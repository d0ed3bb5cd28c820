"""Timing that is fair to all sides: warmed up, taken in turns, and the median kept."""

import statistics
import time
from collections.abc import Callable


def rates(runs: dict[str, Callable[[], int]], rounds: int = 5, seconds: float = 0.4) -> dict[str, float]:
    """Rows a second of each callable, which does some work and returns how many rows that was."""
    taken: dict[str, list[float]] = {name: [] for name in runs}
    for round_number in range(rounds + 1):
        for name, run in runs.items():
            time.sleep(0.1)  # lets the last one's threads stop spinning
            rows, start = 0, time.perf_counter()
            while (spent := time.perf_counter() - start) < seconds or not rows:
                rows += run()
            if round_number:
                taken[name].append(rows / spent)
    return {name: statistics.median(values) for name, values in taken.items()}
