"""Spells positions, and what is looked up by them, in ops that loops compute. Masks are made of little else."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from xdsl.ir import SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.kernel.spaces import is_integer, surely_broadcasts
from fxdnn.dialects.support.sizes import Size, is_data_dependent, product
from fxdnn.dialects.support.strides import dense_strides
from fxdnn.dialects.support.types import ORDINARY, TensorType, tensor
from fxdnn.passes.analysis.views import MAX_CHAIN
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.rules import Match, search

_ARANGES = ("aten.arange.default", "aten.arange.start", "aten.arange.start_step")


def _find_arange(op: fx.CallOp, effects: Effects) -> Iterator[Match]:
    if op.target in _ARANGES and op.type.dtype == "i64" and op.symbols and not any(map(is_data_dependent, op.symbols)):
        numbers = (0, *op.args) if op.target == _ARANGES[0] else op.args
        if len(numbers) >= 2 and all(map(is_integer, numbers)) and "step" not in dict(op.kwargs):
            yield Match([op], op.results, {"start": numbers[0], "step": (*numbers, 1)[2]})


@search(_find_arange, fx.CallOp)
def arange_to_iota(root: fx.CallOp, start: Size, step: Size) -> SSAValue:
    value: SSAValue = fx.IotaOp(type=root.type).result
    value = value if step == 1 else fx.pointwise("mul", value, step)
    return value if start == 0 else fx.pointwise("add", value, start)


def _is_position(value: Any, depth: int = MAX_CHAIN) -> bool:
    """Whether it is computed from counts alone."""
    if not isinstance(value, SSAValue) or tensor(value).dtype != "i64":
        return False
    if isinstance(op := value.owner, fx.ViewOp | fx.PointwiseOp) and depth:
        return len(op.operands) == 1 and _is_position(op.operands[0], depth - 1)
    return isinstance(op, fx.IotaOp) or (isinstance(op, fx.CallOp) and op.target in _ARANGES)


def _find_lookup(op: fx.CallOp, effects: Effects) -> Iterator[Match]:
    if op.target == "aten.index.Tensor" and not effects.is_constant(op.result):
        x, indices = op.args
        type = tensor(x)
        is_plain = type.dtype in ORDINARY and type.is_contiguous and 0 not in (*type.shape, *op.type.shape)
        are_numbers = all(isinstance(index, SSAValue) and tensor(index).dtype == "i64" for index in indices)
        is_table = effects.is_constant(x) and len(indices) == 1
        if is_plain and are_numbers and (is_table or all(map(_is_position, indices))):
            yield Match([op], op.results, {"x": x, "indices": indices})


@search(_find_lookup, fx.CallOp)
def index_to_embedding(root: fx.CallOp, x: SSAValue, indices: tuple[SSAValue, ...]) -> SSAValue:
    apply, places, checks = fx.pointwise, [], []
    indexed, width = tensor(x).shape[: len(indices)], product(tensor(x).shape[len(indices) :])
    for index, size, stride in zip(indices, indexed, dense_strides(indexed), strict=True):
        index = apply("where", apply("lt", index, 0), apply("add", index, size), index)
        checks += [apply("ge", index, 0), apply("lt", index, size)] if len(indices) > 1 else []
        places.append(index if stride == 1 else apply("mul", index, stride))
    place = _joined("add", places)
    if checks:  # One that is out of range stays so.
        place = apply("where", _joined("bitwise_and", checks), place, -1)
    rows = TensorType.of(root.type.dtype, (*tensor(place).shape, width))
    table = fx.reshape(x, (product(indexed), width))
    return fx.reshape(fx.EmbeddingOp(table, place, type=rows).result, root.type.shape)


def _find_repeat(op: fx.CallOp, effects: Effects) -> Iterator[Match]:
    is_repeat = op.target == "aten.repeat.default" and op.type.dtype == "i64" and not effects.is_constant(op.result)
    if is_repeat and surely_broadcasts(tensor(x := op.args[0]).shape, op.type.shape):
        yield Match([op], op.results, {"x": x})


@search(_find_repeat, fx.CallOp)
def repeated_positions(root: fx.CallOp, x: SSAValue) -> SSAValue:
    return fx.copy(fx.expand(x, root.type.shape), root.type)


def _joined(function: str, values: list[SSAValue]) -> SSAValue:
    return reduce(partial(fx.pointwise, function), values)


@dataclass(frozen=True)
class Positions(RulePass):
    """Turns a symbolic `arange` into `fx.iota`, and indexing by such counts, or of a table, into an embedding."""

    name = "fx-positions"
    RULES = (arange_to_iota, index_to_embedding, repeated_positions)
