"""A `kernel.loop` as a graph of scalar expressions, in which softmax and the norms are plain reductions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx, kernel
from fxdnn.dialects.kernel.spaces import SIMPLE_POWERS, working_dtype
from fxdnn.dialects.native.dtypes import REGISTER
from fxdnn.dialects.pointwise import FUNCTIONS
from fxdnn.dialects.support.sizes import Size, product
from fxdnn.dialects.support.strides import Sizes
from fxdnn.dialects.support.types import TensorType, tensor

ACCESSING = ("load", "lookup", "offset")
"""The actions whose detail is an `Access`."""
_NO_BUFFER = -1
_LEAST_NORMAL = 2.0**-126
_HEADROOM = 2.0**16
"""A norm divides by it before it sums, which changes no digit."""


@dataclass(frozen=True)
class Access:
    """How a buffer is indexed: with one stride for each axis of the loop's space."""

    buffer: int
    dtype: str
    strides: Sizes


@dataclass(frozen=True, eq=False)
class Node:
    """`action` is "load", "lookup", "offset", "number", "convert", "reduce", "neighbour" or a pointwise function.

    An offset is where a load would read. A neighbour is the other of each two adjacent elements of the row.
    """

    number: int
    """Greater than those of its arguments."""
    action: str
    dtype: str
    arguments: tuple[Node, ...]
    detail: Any
    level: int
    """How many sweeps over the row must end before it is known."""


def reachable(roots: Iterable[Node], stop: Callable[[Node], bool]) -> list[Node]:
    """The nodes that `roots` need, in order. It lists a node that `stop` accepts, but does not look behind it."""
    found: set[Node] = set()
    pending = list(roots)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += () if stop(node) else node.arguments
    return sorted(found, key=lambda node: node.number)


def _wide(dtype: str) -> str:
    """The dtype in which one op's intermediate values are kept."""
    return dtype if dtype == "bool" else REGISTER[dtype]


class Expressions:
    def __init__(self, definition: kernel.LoopOp) -> None:
        self.space = space = definition.space
        self.shape, self.reduced = space.shape, space.reduced
        if space.groups:
            batch, channels, *rest = space.shape
            assert isinstance(channels, int)
            self.shape = (batch, space.groups, channels // space.groups, *rest)
            self.reduced = tuple(range(2, len(self.shape)))
        self._nodes: dict[Any, Node] = {}
        self._values: dict[SSAValue, Node] = {}
        self._buffers = {arg: arg.index for arg in definition.body.block.args}
        self.lookups: dict[tuple[int, Size], None] = {}
        """Each operand that holds indices, with the number of rows that they choose from."""
        for op in definition.members:
            self._values[op.results[0]] = self._translate(op)
        self.results = [
            (self._value(value), self._access(len(self._buffers) + position, type))
            for position, (value, type) in enumerate(zip(definition.yielded, definition.outputs, strict=True))
        ]

    def _access(self, buffer: int, type: TensorType, trailing: int = 0) -> Access:
        """Broadcasts a tensor whose last axis is `trailing` axes before the space's last."""
        strides = [0 if size == 1 else stride for size, stride in zip(type.shape, type.strides, strict=True)]
        strides = [0] * (len(self.space.shape) - type.rank - trailing) + strides + [0] * trailing
        if self.space.groups:
            strides.insert(1, strides[1] * self.shape[2])
        return Access(buffer, type.dtype, tuple(strides))

    def _node(self, action: str, dtype: str, arguments: Sequence[Node] = (), detail: Any = None) -> Node:
        key = (action, dtype, tuple(arguments), repr(detail))
        if key not in self._nodes:
            level = max((argument.level for argument in arguments), default=0) + (action == "reduce")
            self._nodes[key] = Node(len(self._nodes), action, dtype, tuple(arguments), detail, level)
        return self._nodes[key]

    def _load(self, value: SSAValue, trailing: int = 0) -> Node:
        access = self._access(self._buffers[value], tensor(value), trailing)  # type: ignore[index]
        return self._node("load", access.dtype, (), access)

    def _value(self, value: SSAValue) -> Node:
        return self._values.get(value) or self._load(value)

    def _as(self, item: Any, dtype: str) -> Node:
        """A node, a value or a number, converted to a dtype."""
        if isinstance(item, SSAValue):
            item = self._value(item)
        if not isinstance(item, Node):
            item = self._node("number", _wide(dtype), (), item)
        return item if item.dtype == dtype else self._node("convert", dtype, (item,))

    def _apply(self, function: str, *items: Any) -> Node:
        """A step inside an op, in the wide dtype of its first node."""
        flags = list(items[:1]) if function == "where" else []
        items = items[len(flags) :]
        dtype = _wide(next(item.dtype for item in items if isinstance(item, Node)))
        arguments = flags + [self._as(item, dtype) for item in items]
        return self._node(function, "bool" if FUNCTIONS[function].predicate else dtype, arguments)

    def _reduce(self, reducer: str, node: Node) -> Node:
        dtype = _wide(node.dtype)
        return self._node("reduce", dtype, (self._as(node, dtype),), reducer)

    def _mean(self, node: Node) -> Node:
        return self._apply("div", self._reduce("sum", node), product(self.shape[axis] for axis in self.reduced))

    def _translate(self, op: Operation) -> Node:
        result: Any
        match op:
            case fx.PointwiseOp():
                result = self._pointwise(op)
            case fx.QuantizeOp():
                result = self._quantize(op)
            case fx.Int8ScaleOp():
                result = self._int8_scale(op)
            case fx.DequantizeOp():
                result = self._apply("mul", self._apply("sub", self._as(op.x, "f32"), op.zero_point), op.scale)
            case fx.CopyOp():
                result = op.x
            case fx.ConstantOp():
                result = op.elements[0]
            case fx.IotaOp():
                result = self._node("offset", "i64", (), self._access(_NO_BUFFER, op.type.dense()))
            case fx.EmbeddingOp():
                result = self._embedding(op)
            case fx.SumOp() | fx.AmaxOp():
                result = self._reduce("sum" if isinstance(op, fx.SumOp) else "max", self._value(op.x))
            case fx.MeanOp():
                result = self._mean(self._value(op.x))
            case fx.SoftmaxOp():
                result = self._softmax(op)
            case fx.LayerNormOp() | fx.GroupNormOp():
                result = self._norm(op)
        return self._as(result, tensor(op.results[0]).dtype)

    def _pointwise(self, op: fx.PointwiseOp) -> Node:
        function, dtype, values = op.FUNCTION, working_dtype(op), op.values
        if function == "where":
            return self._apply(function, self._value(values[0]), *(self._as(value, dtype) for value in values[1:]))
        first = self._as(values[0], dtype)
        if function == "pow" and values[1] in SIMPLE_POWERS:
            return self._simple_power(first, values[1])
        exact = op.function.numbers == "exact"
        others = [v if exact and not isinstance(v, SSAValue) else self._as(v, dtype) for v in values[1:]]
        return self._apply(function, first, *others)

    def _quantize(self, op: fx.QuantizeOp) -> Node:
        apply = self._apply
        inverse = apply("reciprocal", self._value(op.scale)) if isinstance(op.scale, SSAValue) else 1 / op.scale
        steps = apply("add", apply("round", apply("mul", self._value(op.x), inverse)), op.zero_point)
        return apply("saturate", steps, op.low, op.high)

    def _int8_scale(self, op: fx.Int8ScaleOp) -> Node:
        apply = self._apply
        steps = apply("mul", self._value(op.x), 1 / 127)
        size = apply("abs", steps)
        if op.pairs:
            size = apply("larger_magnitude", size, apply("add", steps, self._node("neighbour", "f32", (steps,))))
        largest = self._reduce("max_magnitude", size)
        return apply("add", apply("maximum", largest, _LEAST_NORMAL), apply("sub", largest, largest))

    def _simple_power(self, x: Node, exponent: float) -> Node:
        if abs(exponent) == 0.5:
            if x.dtype == "f16":
                # In f16 alone, eager calls C's `pow`, which ignores the sign of -inf and of -0.0.
                x = self._apply("where", self._apply("eq", x, -math.inf), math.inf, self._apply("add", x, 0.0))
            return self._apply("sqrt" if exponent > 0 else "rsqrt", x)
        result = x if exponent else self._as(1, x.dtype)
        for _ in range(int(abs(exponent)) - 1):
            result = self._apply("mul", result, x)
        return self._apply("reciprocal", result) if exponent < 0 else result

    def _embedding(self, op: fx.EmbeddingOp) -> Node:
        table = tensor(op.weight)
        self.lookups[self._buffers[op.indices], table.shape[0]] = None  # type: ignore[index]
        offset = self._apply("mul", self._as(self._load(op.indices, trailing=1), "i64"), table.strides[0])
        row = TensorType.of(table.dtype, table.shape[1:], table.strides[1:])
        return self._node("lookup", table.dtype, (offset,), self._access(self._buffers[op.weight], row))  # type: ignore[index]

    def _softmax(self, op: fx.SoftmaxOp) -> Node:
        apply, x = self._apply, self._value(op.x)
        # A NaN reaches every element through the sum.
        largest = self._reduce("max_skipping_nan", x)
        if op.empty_rows == "zero":
            largest = apply("where", apply("eq", largest, -math.inf), 0.0, largest)
        shifted = apply("sub", x, largest)
        weights = apply("exp_of_negative", shifted)
        total = self._reduce("sum", weights)
        if op.log:
            return apply("sub", shifted, apply("log", total))
        scale = apply("reciprocal", total)
        return apply(
            "mul", weights, apply("where", apply("eq", total, 0), 0, scale) if op.empty_rows == "zero" else scale
        )

    def _norm(self, op: fx.LayerNormOp | fx.GroupNormOp) -> Node:
        apply, x = self._apply, self._value(op.x)
        # Eager's running mean cannot overflow, and where its variance does, it gives the bias.
        mean = apply("mul", self._mean(apply("mul", x, 1 / _HEADROOM)), _HEADROOM)
        centred = apply("sub", x, mean)
        squares = self._mean(apply("mul", centred, centred))
        # What rounding left of a large mean.
        rest = apply("where", apply("eq", squares, math.inf), 0.0, self._mean(centred))
        variance = apply("sub", squares, apply("mul", rest, rest))
        scale = apply("rsqrt", apply("add", apply("relu", variance), op.eps))
        result = apply("mul_add", centred, scale, apply("neg", apply("mul", rest, scale)))

        def parameter(value: SSAValue) -> Node:
            return self._load(value, op.type.rank - 2) if isinstance(op, fx.GroupNormOp) else self._value(value)

        if op.weight is None:
            return result if op.bias is None else apply("add", result, parameter(op.bias))
        weight = parameter(op.weight)
        if isinstance(op, fx.GroupNormOp):
            # Eager scales x and its mean apart, so an infinite weight gives NaN where they have one sign.
            apart = apply("sub", apply("mul", apply("add", centred, mean), weight), apply("mul", mean, weight))
            result = apply("where", apply("lt", apply("abs", weight), math.inf), result, apply("mul", apart, weight))
        return apply("mul", result, weight) if op.bias is None else apply("mul_add", result, weight, parameter(op.bias))
