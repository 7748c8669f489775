"""Keeps tensors in 8 bits where a quantized model only moves, picks or averages their elements."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.fx.quantized import INT8_RANGES
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.patterns import Where, ops
from fxdnn.passes.engine.rules import Decline, Match, rule, search
from fxdnn.passes.fuse.tails import ends_tail
from fxdnn.passes.quantize.scales import fixed_parameters, literal, shifted

_SOURCE = ops.dequantize().named("source").shared()
_DIFFER = Decline("the scales or zero points differ, or are not literals")
_LOOKBACK = 4


def _integers(op: fx.AffineOp) -> TensorType:
    return op.type if isinstance(op, fx.QuantizeOp) else tensor(op.x)


def _agree(*affine: fx.AffineOp) -> bool:
    kinds = {(fixed_parameters(op), _integers(op).dtype) for op in affine}
    return len(kinds) == 1 and kinds.pop()[0] is not None


def _operands(scale: float, zero_point: int) -> tuple[SSAValue, SSAValue]:
    """Of no axes, so that they broadcast to any shape."""
    return fx.full("f64", (), scale), fx.full("i64", (), zero_point)


def _dequantized(integers: SSAValue, like: fx.DequantizeOp) -> Operation:
    type, (scale, zero_point) = tensor(integers), fixed_parameters(like)  # type: ignore[misc]
    real = type.dense(type.order).with_dtype("f32")
    return fx.DequantizeOp(integers, *_operands(scale, zero_point), type=real)


def _on_integers(op: Any, source: fx.AffineOp, **operands: Any) -> SSAValue:
    """The op on 8 bits, with its axes in the same order."""
    return op.changed(**operands, type=op.type.dense(op.type.order).with_dtype(_integers(source).dtype)).result


def _in_range(integers: SSAValue, op: fx.QuantizeOp, effects: Effects) -> SSAValue:
    """The integers within the op's bounds. An average may count padding, which is 0."""
    made = integers.owner
    while isinstance(made, fx.ViewOp | fx.PoolOp) and not (made.parent and effects.is_written(made.result)):
        made = made.x.owner
    low, high = INT8_RANGES[op.type.dtype]
    if isinstance(made, fx.QuantizeOp) and not effects.is_written(made.result):
        low, high = min(made.low, 0), max(made.high, 0)
    return integers if op.low <= low and high <= op.high else fx.pointwise("clamp", integers, op.low, op.high)


def _picks_elements(op: fx.PoolOp) -> bool:
    """Whether it is a max pooling. A dilated window may hold nothing but padding, and no integer stands for -inf."""
    return op.kind == "max" and (set(op.dilation) <= {1} or not any((*op.pad_before, *op.pad_after)))


def _is_activation(source: fx.DequantizeOp, effects: Effects) -> bool:
    return fixed_parameters(source) is not None and not effects.is_constant(source.result)


@rule(ops.reshape(_SOURCE) | ops.permute(_SOURCE) | ops.slice(_SOURCE), guard=_is_activation)
def int8_view(root: fx.ViewOp, source: fx.DequantizeOp, effects: Effects) -> Operation | None:
    if effects.is_pinned(root.result):
        return None
    if isinstance(root, fx.ReshapeOp):
        return _dequantized(fx.reshape(source.x, root.type.shape), source)
    return _dequantized(root.changed(x=source.x, type=root.type_from(tensor(source.x))).result, source)


@rule(ops.copy(_SOURCE), guard=_is_activation)
def int8_copy(root: fx.CopyOp, source: fx.DequantizeOp) -> Operation | None:
    return source.changed(type=root.type) if root.type.dtype == "f32" else None


@rule(ops.pool(_SOURCE), guard=lambda root, source, effects: _picks_elements(root) and _is_activation(source, effects))
def int8_max_pool(root: fx.PoolOp, source: fx.DequantizeOp) -> Operation:
    return _dequantized(_on_integers(root, source, x=source.x), source)


@rule(ops.quantize(ops.pool(_SOURCE, kind=Where(lambda kind: kind != "max")).named("pool")))
def int8_average_pool(
    root: fx.QuantizeOp, pool: fx.PoolOp, source: fx.DequantizeOp, effects: Effects
) -> SSAValue | Decline:
    if not _agree(root, source):
        return _DIFFER
    if pool.kind == "average_with_padding" and any((*pool.pad_before, *pool.pad_after)) and literal(source.zero_point):
        return Decline("the padding counts, and the zero point is not 0")
    return _in_range(_on_integers(pool, source, x=source.x), root, effects)


def _find_concat(op: fx.ConcatOp, effects: Effects) -> Iterator[Match | Decline]:
    sources = [part.owner for part in op.parts if isinstance(part.owner, fx.DequantizeOp)]
    if len(sources) == len(op.parts) and not effects.is_constant(op.result):
        yield Match([op], op.results, {"sources": sources}, sources) if _agree(*sources) else _DIFFER


@search(_find_concat, fx.ConcatOp)
def int8_concat(root: fx.ConcatOp, sources: list[fx.DequantizeOp]) -> Operation:
    return _dequantized(_on_integers(root, sources[0], parts=[source.x for source in sources]), sources[0])


@rule(ops.quantize(_SOURCE))
def int8_round_trip(root: fx.QuantizeOp, source: fx.DequantizeOp, effects: Effects) -> SSAValue | None:
    return _in_range(source.x, root, effects) if _agree(root, source) else None


def _can_quantize_early(op: object, room: int = _LOOKBACK) -> bool:
    """Whether the op only moves or picks elements, some of which a product could quantize, or are integers already."""
    if not (isinstance(op, fx.ConcatOp | fx.ReshapeOp) or (isinstance(op, fx.PoolOp) and _picks_elements(op))):
        return False
    return (
        room > 0
        and op.result.has_one_use()
        and any(
            ends_tail(value) or isinstance(value.owner, fx.DequantizeOp) or _can_quantize_early(value.owner, room - 1)
            for value in op.operands
        )
    )


@rule(ops.quantize(ops.concat().named("move") | ops.reshape().named("move") | ops.pool().named("move")))
def quantize_early(root: fx.QuantizeOp, move: Any) -> SSAValue | None:
    if (parameters := fixed_parameters(root)) is None or not _can_quantize_early(move):
        return None

    def quantized(x: SSAValue) -> SSAValue:
        type = tensor(x).dense(tensor(x).order).with_dtype(root.type.dtype)
        return fx.QuantizeOp(x, *_operands(*parameters), low=root.low, high=root.high, type=type).result

    if isinstance(move, fx.ReshapeOp):
        return fx.reshape(quantized(move.x), root.type.shape)
    operands = {"x": quantized(move.x)} if isinstance(move, fx.PoolOp) else {"parts": list(map(quantized, move.parts))}
    return _on_integers(move, root, **operands)


def _find_signed(op: fx.QuantizeOp, effects: Effects) -> Iterator[Match]:
    users = list(dict.fromkeys(use.operation for use in op.result.uses))
    only_dequantized = all(isinstance(user, fx.DequantizeOp) and op.result not in user.operands[1:] for user in users)
    if op.type.dtype == "i8" and users and only_dequantized and not effects.is_constant(op.result):
        yield Match([op, *users], [user.results[0] for user in users])


@search(_find_signed, fx.QuantizeOp)
def unsigned_activations(match: Match) -> list[SSAValue]:
    members: Any = match.ops
    op, *users = members
    bounds = {"low": op.low + 128, "high": op.high + 128}
    unsigned = op.changed(zero_point=shifted(op.zero_point), **bounds, type=op.type.with_dtype("ui8")).result
    return [user.changed(x=unsigned, zero_point=shifted(user.zero_point)).result for user in users]


@dataclass(frozen=True)
class KeepInt8(RulePass):
    """Runs the views, pooling and concats of dequantized tensors on their integers, and drops round trips through f32.

    A quantization moves up through such ops to the product that can take it. Activations in i8 that are only
    dequantized again become ui8, which is what the CPU multiplies.
    """

    name = "fx-keep-int8"
    RULES = (
        unsigned_activations,
        int8_view,
        int8_copy,
        int8_max_pool,
        int8_average_pool,
        int8_concat,
        int8_round_trip,
        quantize_early,
    )
