"""Places buffers in one block of memory, so that those alive at the same time do not overlap."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

ALIGNMENT = 64


class Lifetime(NamedTuple):
    nbytes: int
    first: int
    last: int


def aligned(nbytes: int) -> int:
    return -(-nbytes // ALIGNMENT) * ALIGNMENT


def place(buffers: Sequence[Lifetime]) -> tuple[list[int], int]:
    """The offset of each buffer, and the arena's size."""
    by_size = _place_in_order(buffers, lambda buffer: buffer.nbytes)
    if by_size[1] == peak([Lifetime(aligned(nbytes), first, last) for nbytes, first, last in buffers]):
        return by_size
    # Scratch memory that is a little larger than the tensors around it goes first by size, and splits their room.
    by_area = _place_in_order(buffers, lambda buffer: buffer.nbytes * (buffer.last - buffer.first + 1))
    return min(by_size, by_area, key=lambda placed: placed[1])


def _place_in_order(buffers: Sequence[Lifetime], rank: Callable[[Lifetime], int]) -> tuple[list[int], int]:
    """Those of the highest rank go first, each into the tightest gap."""
    offsets, total = [0] * len(buffers), 0
    taken: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for index in sorted(range(len(buffers)), key=lambda index: -rank(buffers[index])):
        nbytes, first, last = buffers[index]
        if not nbytes:
            break
        size = aligned(nbytes)
        gaps, end = [], 0
        for start, stop in sorted({span for step in range(first, last + 1) for span in taken[step]}):
            if start - end >= size:
                gaps.append((start - end, end))
            end = max(end, stop)
        offsets[index] = min(gaps)[1] if gaps else end
        for step in range(first, last + 1):
            taken[step].append((offsets[index], offsets[index] + size))
        total = max(total, offsets[index] + size)
    return offsets, total


def peak(buffers: Sequence[Lifetime]) -> int:
    """The most bytes that are alive at once: no arena can be smaller."""
    changes = sorted(change for size, first, last in buffers for change in ((first, size), (last + 1, -size)))
    return max(accumulate(change for _, change in changes), default=0)
