"""The code of a tail: the pointwise ops that a product or a convolution applies to its sums before it stores them."""

from collections.abc import Callable, Sequence

from xdsl.ir import BlockArgument, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.native.builder import Index, Value
from fxdnn.dialects.support.types import tensor
from fxdnn.dialects.vec.ops import pointwise
from fxdnn.lowering.codegen.frame import KernelFunction
from fxdnn.lowering.codegen.vectors import Lanes
from fxdnn.lowering.codegen.views import View

CHANNELS_LAST = (0, 2, 3, 1)


def argument(function: KernelFunction, value: SSAValue, axes: Sequence[int] | None = None) -> View:
    """The memory of one of the definition's arguments."""
    assert isinstance(value, BlockArgument)
    return View.of(function, value.index, tensor(value), axes)


def tail_at(
    function: KernelFunction, tail: Sequence[fx.PointwiseOp], place: Sequence[Index], axes: Sequence[int] | None = None
) -> Callable[[Value, Index, Lanes], Value]:
    """A function that applies the tail to sums from a given output on. `place` indexes all `axes` but the last."""
    operands = dict.fromkeys(value for op in tail for value in op.operands if isinstance(value, BlockArgument))
    rows: dict[SSAValue, View] = {value: argument(function, value, axes).at(*place) for value in operands}

    def apply(result: Value, output: Index, active: Lanes) -> Value:
        return applied(tail, result, lambda value: rows[value].broadcast(active, output))

    return apply


def applied(tail: Sequence[fx.PointwiseOp], result: Value, load: Callable[[SSAValue], Value]) -> Value:
    """The tail on one vector of sums. `load` gives the same elements of a further argument."""

    def operand(item: SSAValue | float) -> Value:
        if not isinstance(item, SSAValue):
            return result.like(item)
        return load(item).splat(result.lanes) if isinstance(item, BlockArgument) else result

    for op in tail:
        result = pointwise(op.FUNCTION, [operand(item) for item in op.values])
    return result
