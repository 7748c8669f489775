"""The timing loop, on a clock that only the contenders advance."""

from types import SimpleNamespace

import pytest

from fxdnn.support import timing


@pytest.mark.parametrize(("seconds", "rounds"), [(0, 2), (6, 3), (100, 4)])
def test_rounds_last_for_the_time_within_their_bounds(monkeypatch, seconds, rounds):
    order = []
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: len(order)))
    turns = {name: lambda name=name: timing.seconds_for(lambda: order.append(name)) for name in "ab"}
    assert timing.take_turns(turns, fewest=2, most=4, seconds=seconds) == {"a": [1] * rounds, "b": [1] * rounds}
    assert "".join(order) == "abbaabba"[: 2 * rounds]
