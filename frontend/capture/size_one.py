"""Whether a program with symbolic sizes is also right where some of them are 1.

PyTorch traces as if every symbol were 2 or more, and records no guard for that. Most ops mean the same at 1. These
checks find the others: the model's branches, squeezes, clamped slices, and copies that eager would not make.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch.export import ExportedProgram
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import functions, hints
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.literals import leaves
from fxdnn.dialects.support.sizes import SYMBOL, Bindings, Expr, Size, parse_size
from fxdnn.dialects.support.strides import dense_strides, reshaped_strides
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.frontend.importer.conversions import slice_start
from fxdnn.frontend.importer.trace import size_of
from fxdnn.frontend.torch_internals import SYMBOLIC

aten = torch.ops.aten
_SQUEEZES = (aten.squeeze, aten.squeeze_, aten.squeeze_copy, aten.cov, aten.corrcoef)
_ROUNDINGS = (torch.sym_min, torch.sym_max, operator.floordiv, operator.mod, math.floor, math.ceil, math.trunc, round)
_SAME_ELEMENTS = ("aten.alias.default", "aten.detach.default", "aten.as_strided.default")
_ANY_FORMAT = (fx.ViewOp, fx.PointwiseOp, fx.CopyOp, fx.LinearOp, fx.MatmulOp, fx.AttentionOp, fx.LayerNormOp)
"""The layout of these ops' results does not depend on whether an operand counts as channels-last."""


def assumptions(program: ExportedProgram) -> list[Expr]:
    """Conditions on the program's own symbols, outside which its ops have other shapes than were traced."""
    graphs = (part.graph for part in program.graph_module.modules() if isinstance(part, torch.fx.GraphModule))
    sizes = {size_of(size) for graph in graphs for node in graph.nodes for size in _taken_for_larger(node)}
    conditions = (parse_size(f"{size} != 1") for size in sizes if isinstance(size, Expr))
    return [condition for condition in conditions if isinstance(condition, Expr)]


def _taken_for_larger(node: torch.fx.Node) -> list[Any]:
    values = [source.meta.get("val") for source in node.all_input_nodes]
    if (packet := getattr(node.target, "overloadpacket", None)) in _SQUEEZES:
        shape = list(getattr(values[0], "shape", ()))
        dims: Any = None if packet in (aten.cov, aten.corrcoef) else (*node.args, node.kwargs.get("dim"))[1]
        if dims is None or not shape:
            return shape
        return [shape[dim] for dim in ([dims] if isinstance(dims, int) else dims)]
    decides = isinstance(node.meta.get("val"), torch.SymBool) and any("assert" not in u.name for u in node.users)
    if decides or node.target in _ROUNDINGS:
        sizes = (size_of(value) for value in values if isinstance(value, SYMBOLIC))
        return [parse_size(name) for size in sizes if isinstance(size, Expr) for name in size.symbols]
    return []


def holds_at(module: ModuleOp, symbols: Bindings) -> bool:
    """Whether an imported module is right although some of these symbols are 1."""
    sizes = hints(module)
    sizes.update(symbols)
    ones = frozenset(name for name, size in symbols.items() if size == 1)
    for function in functions(module).values():
        check = _Check(Effects(function.body.block), ones, sizes)
        if not all(map(check.holds, function.body.block.ops)):
            return False
    return True


def _users_through_views(value: SSAValue) -> Iterator[Operation]:
    for use in value.uses:
        user = use.operation
        yield from _users_through_views(user.result) if isinstance(user, fx.ViewOp) else (user,)


def _is_broadcast(value: SSAValue) -> bool:
    """Whether a view repeats it, or a pointwise op does. The strides of size-1 axes then sway that op's layout."""
    type = tensor(value)
    return 0 in type.strides or any(
        _is_broadcast(user.result)
        if isinstance(user, fx.ViewOp)
        else isinstance(user, fx.PointwiseOp) and user.type.shape != type.shape
        for user in (use.operation for use in value.uses)
    )


def _has_settled_order(op: fx.PointwiseOp) -> bool:
    """Where operands order their axes differently, the result's order depends on which axes are broadcast."""
    operands = [type for type in op.operand_types if isinstance(type, TensorType)]

    def agrees(type: TensorType) -> bool:
        missing = op.type.rank - type.rank
        own = [missing + axis for axis in type.order if type.shape[axis] != 1 and type.strides[axis] != 0]
        return own == [axis for axis in op.type.order if axis in own]

    return all(type.shape == op.type.shape and 0 not in type.strides for type in operands) or all(map(agrees, operands))


class _Check:
    def __init__(self, effects: Effects, ones: frozenset[str], sizes: Bindings) -> None:
        self._effects, self._ones, self._sizes = effects, ones, sizes

    def holds(self, op: Operation) -> bool:
        if not isinstance(op, SignatureOp):
            return True
        operands = [type for type in op.operand_types if isinstance(type, TensorType) and type.symbols & self._ones]
        if not operands and not op.symbols & self._ones:
            return True
        if not all(self._scales(n) for type in op.result_types if isinstance(type, TensorType) for n in type.shape):
            return False
        if isinstance(op, fx.SliceOp):
            return self._slice_holds(op)
        if isinstance(op, fx.CopyOp):
            return self._copy_holds(op)
        if isinstance(op, fx.ConvOp | fx.ConvTransposeOp) and self._may_change_kernel(op.type):
            return False
        if isinstance(op, fx.PointwiseOp) and not _has_settled_order(op):
            return False
        if isinstance(op, fx.CallOp):
            is_view = op.aliases and not op.writes and op.target not in _SAME_ELEMENTS
            if is_view or "linalg_" in op.target or (op.writes and "squeeze" in op.target):
                return False
        arguments = (leaf for leaf in leaves(tuple(op.arguments.values())) if isinstance(leaf, Expr))
        return all(map(self._scales, arguments)) and (
            isinstance(op, _ANY_FORMAT) or all(map(self._keeps_format, operands))
        )

    def _varies(self, size: Size) -> bool:
        return isinstance(size, Expr) and not self._ones.isdisjoint(size.symbols)

    def _scales(self, size: Size) -> bool:
        """Whether it just grows with the symbols that are 1, so that no rounding or sign was decided for it."""
        if not isinstance(size, Expr) or not self._varies(size):
            return True
        opaque = [factor for factors in size.terms for factor in factors if not SYMBOL.fullmatch(factor)]
        if any(self._ones.intersection(SYMBOL.findall(factor)) for factor in opaque):
            return False
        parts = {tuple(factor for factor in factors if factor in self._ones) for factors in size.terms}
        return len(parts) == 1 or (not opaque and min(size.terms.values()) > 0)

    def _slice_holds(self, op: fx.SliceOp) -> bool:
        size = tensor(op.x).shape[op.dim]
        if not self._varies(size):
            return not self._varies(op.start)
        if op.length == 1:
            return op.start in (0, size - 1, slice_start(-1, size))
        return op.start == 0 and op.length == size

    def _copy_holds(self, op: fx.CopyOp) -> bool:
        """`contiguous` and `reshape` copy only where they must, and at 1 they may not have to."""
        source, effects = tensor(op.x), self._effects
        if source.dtype != op.type.dtype or source == op.type:
            return True
        source, result = source.bound(self._sizes), op.type.bound(self._sizes)
        same_strides = [True] if source == result else []
        for use in op.result.uses:
            if isinstance(use.operation, fx.ReshapeOp):
                shape = use.operation.type.bound(self._sizes).shape
                if (strides := reshaped_strides(source.shape, source.strides, shape)) is not None:
                    same_strides.append(strides == dense_strides(shape))
        if not same_strides:
            return True
        if effects.is_written(op.x) or effects.is_written(op.result) or effects.is_exposed(op.result):
            return False
        return (all(same_strides) and not _is_broadcast(op.result)) or all(
            isinstance(user, fx.LinearOp | fx.MatmulOp) for user in _users_through_views(op.result)
        )

    def _may_change_kernel(self, result: TensorType) -> bool:
        """Eager convolves one small volume with a kernel of its own, whose result is never channels-last."""
        return result.rank == 5 and not result.is_contiguous and self._varies(result.shape[0])

    def _keeps_format(self, type: TensorType) -> bool:
        if type.rank not in (4, 5) or type.is_contiguous:
            return True
        bound = type.bound(self._sizes)
        return (type == type.channels_last()) == (bound == bound.channels_last()) and not (
            bound.is_contiguous and bound == bound.channels_last()
        )
