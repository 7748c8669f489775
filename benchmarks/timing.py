"""Times contenders in turns, so that the machine's noise falls on all of them alike."""

import json
import platform
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

RESULTS = Path(__file__).parent / "results"
_SETTLE_SECONDS = 0.03


@dataclass(frozen=True)
class Timing:
    median: float
    """Seconds for one call."""
    spread: float
    """The distance between the quartiles of the rounds, as a share of the median."""

    def __str__(self) -> str:
        scale, unit = (1e3, "ms") if self.median >= 1e-3 else (1e6, "µs")
        return f"{self.median * scale:.1f} {unit} ±{self.spread / 2:.0%}"

    def over(self, median: float) -> str:
        """The time, and in brackets its ratio to another's."""
        return f"{self} ({self.median / median:.2f})"


def seconds_for(call: Callable[[], object], repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def interleaved(calls: Mapping[str, Callable[[], object]], rounds: int = 15, turn: float = 0.05) -> dict[str, Timing]:
    """In each round, every contender runs for about `turn` seconds, and at least once."""
    # Not at the top: workers that import this module go on to import another commit's fxdnn, or to time the import.
    from fxdnn.support.timing import take_turns

    def turn_of(call: Callable[[], object]) -> Callable[[], float]:
        repeats = max(1, int(turn / min(seconds_for(call) for _ in range(3))))

        def seconds() -> float:
            # The last contender's threads spin for a while, and this one's must wake up.
            time.sleep(_SETTLE_SECONDS)
            if repeats > 1:
                call()
            return seconds_for(call, repeats)

        return seconds

    samples = take_turns({name: turn_of(call) for name, call in calls.items()}, fewest=rounds)
    quartiles = {name: statistics.quantiles(times, n=4) for name, times in samples.items()}
    return {name: Timing(middle, (high - low) / middle) for name, (low, middle, high) in quartiles.items()}


def relative_error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    return ((actual.double() - expected.double()).norm() / expected.double().norm()).item()


def machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    name = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
    vectors = torch.backends.cpu.get_cpu_capability()
    return f"{name}, {vectors}, {torch.get_num_threads()} threads, torch {torch.__version__}"


def record(name: str, figures: Mapping[str, object]) -> None:
    """Saves a benchmark's figures as `results/NAME.json`."""
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.json").write_text(json.dumps({"machine": machine(), **figures}, indent=1, default=vars))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print()
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
