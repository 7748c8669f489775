"""Times contenders against each other."""

import statistics
import time
from collections.abc import Callable, Mapping

from tqdm import tqdm

_MIN_ROUNDS = 5
_TURN_SECONDS = 0.02


def race(contenders: Mapping[str, Callable[[], object]], seconds: float) -> dict[str, list[float]]:
    """The time of each call. The contenders take short turns, so that a noisy machine slows them alike."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    begun, rounds = time.perf_counter(), 0
    with tqdm(total=100, desc="timing", leave=False, disable=None, bar_format="{l_bar}{bar}| {elapsed}") as bar:
        while (elapsed := time.perf_counter() - begun) < seconds or rounds < _MIN_ROUNDS:
            bar.update(int(100 * min(elapsed / seconds, rounds / _MIN_ROUNDS)) - bar.n)
            for name, call in contenders.items():
                turn = end = time.perf_counter()
                while end - turn < _TURN_SECONDS:
                    start = time.perf_counter()
                    call()
                    end = time.perf_counter()
                    samples[name].append(end - start)
            rounds += 1
    return samples


def describe(samples: list[float]) -> str:
    low, median, high = (1000 * seconds for seconds in statistics.quantiles(samples, n=4))
    return f"{median:9.3f} ms  (half of {len(samples)} calls within {low:.3f} to {high:.3f})"
