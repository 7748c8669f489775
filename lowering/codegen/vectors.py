"""Vector loops with masked tails, and the memory accesses and horizontal folds that go with them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from fxdnn.dialects.native.builder import Function, Index, Type, Value, Values, bits, compact, expansion


@dataclass(frozen=True)
class Lanes:
    """The elements that one step works on. Those from `count` on are not touched, and load as zero."""

    width: int = 1
    count: Index | None = None

    def _is_plain(self, address: Value, stride: Index) -> bool:
        return self.width == 1 or (self.count is None and address.lanes == 1 and _is(stride, 1))

    def offsets(self, function: Function, stride: Index) -> Value:
        """0, `stride`, 2 * `stride` and so on."""
        if isinstance(stride, int):
            return function.constant([lane * stride for lane in range(self.width)], "i64", self.width)
        return self.offsets(function, 1) * stride

    def load(self, address: Value, kind: str, stride: Index = 1) -> Value:
        """Elements that lie `stride` elements apart, or at a vector of addresses."""
        if self._is_plain(address, stride):
            return address.load(kind, self.width)
        return address.function.step("masked_load", (address, self.count, stride), Type(kind, self.width))

    def store(self, address: Value, value: Value, stride: Index = 1) -> None:
        value = value.splat(self.width)
        if self._is_plain(address, stride):
            address.store(value)
        else:
            address.function.step("masked_store", (address, value, self.count, stride))

    def keep(self, new: Value, old: Value) -> Value:
        """`new`, but `old` in the lanes that are not touched."""
        if self.count is None:
            return new
        return new.function.step("first_lanes", (self.count,), Type("i1", self.width), is_pure=True).select(new, old)


def _is(index: Index | None, number: int) -> bool:
    return isinstance(index, int) and index == number


def first_lanes(count: Index, width: int) -> Lanes:
    """The first `count` of `width` lanes. The count is below 2**31, and may exceed the width."""
    return Lanes(width, None if isinstance(count, int) and count >= width else count)


@expansion("first_lanes")
def _mask(function: Function, type: Type, count: Index | None) -> Value:
    if count is None:
        return function.constant(1, "i1", type.lanes)
    return function.constant(range(type.lanes), "i32", type.lanes) < (
        count if isinstance(count, int) else count.to("i32")
    )


def _access(verb: str, address: Value, data: Value, count: Index | None, stride: Index) -> tuple[str, Values]:
    """The intrinsic for a masked or strided access, and its address, alignment and mask."""
    function, size = address.function, bits(data.kind) // 8
    if address.lanes > 1 or not _is(stride, 1):
        verb = {"load": "gather", "store": "scatter"}[verb]
        if address.lanes == 1:
            address = address.advanced(Lanes(data.lanes).offsets(function, stride * size))
    operands = address, function.constant(size, "i32"), _mask(function, data.type, count)
    return f"llvm.masked.{verb}.{data.suffix}.{address.suffix}", operands


@expansion("masked_load")
def _masked_load(function: Function, type: Type, address: Value, count: Index | None, stride: Index) -> Value:
    zeros = function.constant(0, type.kind, type.lanes)
    name, operands = _access("load", address, zeros, count, stride)
    return function.call(name, (*operands, zeros), type.kind, type.lanes)


@expansion("masked_store")
def _masked_store(
    function: Function, _: None, address: Value, value: Value, count: Index | None, stride: Index
) -> None:
    if _is(count, 1) and address.lanes == 1:
        # LLVM 22 turns a masked store of one truncated lane into a store of the whole, wider element.
        address.store(value.lane(0))
    else:
        name, operands = _access("store", address, value, count, stride)
        function.call(name, (value, *operands))


def vector_loop(
    function: Function,
    count: Index,
    lanes: int,
    body: Callable[..., Values | None],
    carried: Values = (),
    *,
    unroll: int = 1,
    multiple: int = 1,
    narrow: Callable[[Values], Values] = lambda values: values,
) -> Values:
    """Covers `count` elements with `body(position, Lanes, *carried)`, which is emitted at most twice.

    The main loop takes `unroll * lanes` elements a step. `narrow` then brings what is carried down to
    `lanes`, for the tail. Knowing that `count` is a multiple of `multiple` can spare the tail or its mask.
    """
    width = unroll * lanes
    multiple = count if isinstance(count, int) else multiple
    whole = count if multiple % width == 0 else count // width * width
    carried = narrow(function.loop(0, whole, width, lambda i, *values: body(i, Lanes(width), *values), carried))
    if multiple % width == 0:
        return carried

    def tail(position: Index, *values: Value) -> Values | None:
        active = Lanes(lanes) if multiple % lanes == 0 else first_lanes(count - position, lanes)
        return body(position, active, *values)

    return function.loop(whole, count, lanes, tail, carried)


def fold(vector: Value, combine: Callable[[Value, Value], Value], lanes: int = 1) -> Value:
    """Combines halves until `lanes` are left."""
    while vector.lanes > lanes:
        half = vector.lanes // 2
        vector = combine(vector.shuffle(range(half)), vector.shuffle(range(half, 2 * half)))
    return vector


def fold_segments(vector: Value, combine: Callable[[Value, Value], Value], length: int) -> Value:
    """Combines each run of `length` lanes, and gives every lane the result of its run."""

    def ahead(value: Value, distance: int) -> Value:
        return value.shuffle([min(lane + distance, value.lanes - 1) for lane in range(value.lanes)])

    # Lane i of `window` combines the `covered` lanes from i on.
    window, covered = vector, 1
    for digit in f"{length:b}"[1:]:
        window, covered = combine(window, ahead(window, covered)), 2 * covered
        if digit == "1":
            window, covered = combine(window, ahead(vector, covered)), covered + 1
    return window if length == 1 else window.shuffle([lane - lane % length for lane in range(vector.lanes)])


def exchanged(a: Value, b: Value, distance: int) -> tuple[Value, Value]:
    """Of each two runs of `distance` lanes, `a` gives its second for the first of `b`."""
    low = [lane + a.lanes - distance if lane & distance else lane for lane in range(a.lanes)]
    return a.shuffle(low, b), a.shuffle([pick + distance for pick in low], b)


@compact
def transposed(rows: Values) -> list[Value]:
    """The columns of a square of vectors. Each round swaps the off-diagonal quarters of ever smaller squares."""
    result, lanes = list(rows), len(rows)
    for distance in (lanes >> n for n in range(1, lanes.bit_length())):
        for row in (row for row in range(lanes) if not row & distance):
            result[row], result[row + distance] = exchanged(result[row], result[row + distance], distance)
    return result
