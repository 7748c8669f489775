"""Rules that remove arithmetic and copies that change nothing."""

import math
from collections.abc import Iterator
from typing import Any

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.strides import broadcast_shape
from fxdnn.dialects.support.types import FLOATS, tensor
from fxdnn.passes.analysis.views import is_plain_copy
from fxdnn.passes.engine.patterns import Capture, X, ops
from fxdnn.passes.engine.rules import Decline, Match, once_per_round, rule, search

_ZERO = Capture("zero", lambda value: isinstance(value, int | float) and value == 0)
_WIDENINGS = {("f16", "f32"), ("bf16", "f32"), ("f16", "f64"), ("bf16", "f64"), ("f32", "f64")}
_EXACT_IN_EVERY_FLOAT = (0, 1, -1, math.inf, -math.inf)
_TAKE_LITERALS = ("add", "sub", "mul", "div", "where", "maximum", "minimum")


def widens(source: str, result: str) -> bool:
    """Whether the cast goes to a wider float, which loses nothing."""
    return (source, result) in _WIDENINGS


@rule(ops.mul(X, 1) | ops.div(X, 1) | ops.pow(X, 1))
def times_one(x: SSAValue, root: fx.PointwiseOp) -> SSAValue:
    return fx.cast(x, root.type.dtype)


def _tells_zeros_apart(op: Operation) -> list[Any]:
    """The operands for which -0.0 in place of 0.0 may change more than the sign of a zero."""
    if isinstance(op, fx.PointwiseOp):
        first, *rest = op.values
        if op.FUNCTION == "pow":
            return [] if isinstance(rest[0], int | float) and rest[0] >= 0 else [first]
        return op.jumps_at_zero
    if isinstance(op, func.ReturnOp):
        is_private = getattr(op.parent_op(), "sym_visibility", None) is not None
        return list(op.operands) if is_private else []
    is_known = isinstance(op, SignatureOp) and not isinstance(op, fx.CallOp | fx.WriteOp | fx.FusedOp)
    return [] if is_known else list(op.operands)


@once_per_round
def _sensitive_to_sign_of_zero(effects: Effects) -> set[SSAValue]:
    found: set[SSAValue] = set()
    for op in reversed(effects.block.ops):
        found.update(_tells_zeros_apart(op))
        # After a sum of products, the sign of a zero depends on the kernel anyway.
        if not (isinstance(op, fx.AutocastOp) or found.isdisjoint(op.results)):
            found.update(op.operands)
    return found


@rule(ops.add(X, _ZERO) | ops.sub(X, _ZERO))
def plus_zero(x: SSAValue, zero: float, root: fx.PointwiseOp, effects: Effects) -> SSAValue | Decline:
    keeps_sign = (math.copysign(1, zero) < 0) == (root.FUNCTION == "add") or tensor(x).dtype not in FLOATS
    if not keeps_sign and root.result in _sensitive_to_sign_of_zero(effects):
        return Decline("adding 0 turns -0.0 into 0.0, and a later op may tell them apart")
    return fx.cast(x, root.type.dtype)


@rule(ops.pad(X), guard=lambda root: not any(root.before + root.after))
def empty_pad(x: SSAValue) -> SSAValue:
    return x


def _find_fill(op: fx.PointwiseOp, effects: Effects) -> Iterator[Match]:
    for value in op.operands if op.FUNCTION in _TAKE_LITERALS and op.type.dtype in FLOATS else ():
        fill = value.owner
        if not isinstance(fill, fx.ConstantOp) or len(fill.elements) != 1 or effects.is_written(value):
            continue
        number, dtype = fill.elements[0], fill.type.dtype
        is_exact = number in _EXACT_IN_EVERY_FLOAT or (dtype == op.type.dtype and dtype in ("f32", "f64"))
        others = [tensor(other).shape for other in op.operands if other is not value]
        keeps_shape = others and broadcast_shape(*others) == op.type.shape
        if isinstance(number, int | float) and is_exact and keeps_shape and dtype in FLOATS:
            yield Match([op], op.results, {"fill": fill}, [fill])


@search(_find_fill, fx.PointwiseOp)
def constant_to_literal(root: fx.PointwiseOp, fill: fx.ConstantOp) -> Operation:
    number = float(fill.elements[0])
    return root.changed(
        type=root.type, **{name: number for name, value in root.arguments.items() if value is fill.result}
    )


@rule(
    ops.call("aten.copy.default", [Capture("destination"), X]),
    guard=lambda x, root, effects: tensor(x).rank <= root.type.rank and not effects.is_pinned(root.result),
)
def overwritten_copy(x: SSAValue, root: fx.CallOp) -> SSAValue | None:
    """The functional twin of `copy_` needs no more of its destination than the type."""
    return None if 0 in root.type.strides else fx.copy(fx.expand(x, root.type.shape), root.type)


def _find_needless_copy(copy: fx.CopyOp, effects: Effects) -> Iterator[Match]:
    source, maker = copy.x, copy.x.owner
    if source.type != copy.type:
        return
    is_new = not isinstance(maker, fx.ViewOp | fx.WriteOp)
    if not (effects.is_pinned(copy.result) or effects.is_written(source)):
        yield Match([copy], copy.results)
    elif source.has_one_use() and isinstance(maker, SignatureOp) and maker.RESULTS == 1 and is_new:
        # The copy must be new memory, and so is the tensor that nothing else uses.
        yield Match([maker, copy], copy.results, {"maker": maker})


@search(_find_needless_copy, fx.CopyOp)
def needless_copy(root: fx.CopyOp, maker: SignatureOp | None) -> Operation | SSAValue:
    return root.x if maker is None else maker.changed()


def _can_skip_first_copy(first: fx.CopyOp, root: fx.CopyOp, effects: Effects) -> bool:
    if effects.is_written(first.result) or effects.is_written(first.x):
        return False
    if is_plain_copy(first) or widens(tensor(first.x).dtype, first.type.dtype):
        return True
    return is_plain_copy(root) and first.result.has_one_use()


@rule(ops.copy(ops.copy(X).named("first").shared()), guard=_can_skip_first_copy)
def copy_of_copy(x: SSAValue, root: fx.CopyOp) -> Operation:
    return root.changed(x=x)
