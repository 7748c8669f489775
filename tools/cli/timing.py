"""The race of `fxdnn bench`, and how it is shown."""

import statistics
from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain

from fxdnn.support.timing import seconds_for, take_turns
from fxdnn.tools.cli.progress import progress_bar

_TURN_SECONDS = 0.02


def _turn(call: Callable[[], object]) -> list[float]:
    times, left = [], _TURN_SECONDS
    while left > 0:
        times.append(seconds_for(call))
        left -= times[-1]
    return times


def race(contenders: Mapping[str, Callable[[], object]], seconds: float) -> dict[str, list[float]]:
    """The time of each call."""
    turns = {name: partial(_turn, call) for name, call in contenders.items()}
    with progress_bar(total=100, desc="timing", bar_format="{l_bar}{bar}| {elapsed}") as bar:
        times = take_turns(turns, fewest=5, seconds=seconds, progress=lambda done: bar.update(int(100 * done) - bar.n))
    return {name: list(chain.from_iterable(times[name])) for name in times}


def describe(samples: list[float]) -> str:
    low, median, high = (1000 * seconds for seconds in statistics.quantiles(samples, n=4))
    return f"{median:9.3f} ms  (half of {len(samples)} calls within {low:.3f} to {high:.3f})"
