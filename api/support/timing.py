"""The one timing loop: for autotuning, profiles, `fxdnn bench` and the benchmarks."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

Sample = TypeVar("Sample")


def seconds_for(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def take_turns(
    turns: Mapping[str, Callable[[], Sample]],
    *,
    fewest: int,
    most: float = math.inf,
    seconds: float = 0.0,
    progress: Callable[[float], object] = lambda share: None,
) -> dict[str, list[Sample]]:
    """What each contender measured in each round. They take turns, so that a noisy machine slows them alike.

    After the `fewest` rounds, more follow until the `seconds` are over or there are the `most`.
    """
    samples: dict[str, list[Sample]] = {name: [] for name in turns}
    names, begun, rounds = list(turns), time.perf_counter(), 0
    while rounds < most and ((elapsed := time.perf_counter() - begun) < seconds or rounds < fewest):
        progress(min(rounds / fewest, elapsed / seconds if seconds else 1))
        for name in names:
            samples[name].append(turns[name]())
        names = names[1:] + names[:1]  # None is always the first.
        rounds += 1
    return samples
