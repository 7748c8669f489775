"""The conditions under which a program with symbolic sizes is also right where some of them are 1.

PyTorch traces as if every symbol were 2 or more, and records no guard for that. Most ops mean the same at 1. These
checks find the others: the model's branches, squeezes, clamped slices, and copies that eager would not make.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import torch
from torch.export import ExportedProgram
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import Hints, SymbolInfo, functions, symbol_table
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.literals import leaves
from fxdnn.dialects.support.sizes import SYMBOL, Expr, Size, evaluate, parse_size
from fxdnn.dialects.support.strides import dense_strides, reshaped_strides
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.dialects.support.windows import WindowOp
from fxdnn.frontend.importer.conversions import slice_start
from fxdnn.frontend.importer.trace import size_of
from fxdnn.frontend.torch_internals import SYMBOLIC

aten = torch.ops.aten
_SQUEEZES = (aten.squeeze, aten.squeeze_, aten.squeeze_copy, aten.cov, aten.corrcoef)
_ROUNDINGS = (torch.sym_min, torch.sym_max, operator.floordiv, operator.mod, math.floor, math.ceil, math.trunc, round)
_SAME_ELEMENTS = ("aten.alias.default", "aten.detach.default", "aten.as_strided.default")
_MAX_SYMBOLS_OF_A_TYPE = 8
_ANY_FORMAT = (fx.ViewOp, fx.PointwiseOp, fx.CopyOp, fx.LinearOp, fx.MatmulOp, fx.AttentionOp, fx.LayerNormOp)
"""The layout of these ops' results does not depend on whether an operand counts as channels-last."""


def assumptions(program: ExportedProgram) -> list[Expr]:
    """Conditions on the program's own symbols, outside which its ops have other shapes than were traced."""
    graphs = (part.graph for part in program.graph_module.modules() if isinstance(part, torch.fx.GraphModule))
    sizes = {size_of(size) for graph in graphs for node in graph.nodes for size in _taken_for_larger(node)}
    conditions = (parse_size(f"{size} != 1") for size in sizes if isinstance(size, Expr))
    return [condition for condition in conditions if isinstance(condition, Expr)]


def squeezed(target: Any, x: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """The sizes of a call's first operand `x` that it drops where they are 1."""
    if (packet := getattr(target, "overloadpacket", None)) not in _SQUEEZES:
        return []
    shape = list(getattr(x, "shape", ()))
    dims: Any = None if packet in (aten.cov, aten.corrcoef) else (*args, kwargs.get("dim"))[1]
    if dims is None or not shape:
        return shape
    return [shape[dim] for dim in ([dims] if isinstance(dims, int) else dims)]


def _taken_for_larger(node: torch.fx.Node) -> list[Any]:
    values = [source.meta.get("val") for source in node.all_input_nodes]
    if values and (sizes := squeezed(node.target, values[0], node.args, node.kwargs)):
        return sizes
    decides = isinstance(node.meta.get("val"), torch.SymBool) and any("assert" not in u.name for u in node.users)
    if decides or node.target in _ROUNDINGS:
        spelled = (size_of(value) for value in values if isinstance(value, SYMBOLIC))
        return [parse_size(name) for size in spelled if isinstance(size, Expr) for name in size.symbols]
    return []


def bounds(module: ModuleOp) -> list[Expr]:
    """The guards that keep an imported module from the sizes of 0 and 1 at which its ops are wrong."""
    table = symbol_table(module)
    small = frozenset(name for name, info in table.items() if (info.low or 0) < 2)
    wrong: list[frozenset[str]] = []
    for function in functions(module).values() if small else ():
        effects = Effects(function.body.block)
        checks: dict[frozenset[str], _Check] = {}
        for op in function.body.block.ops:
            for ones in _telling_cases(op, small):
                if not any(known <= ones for known in wrong):
                    if ones not in checks:
                        checks[ones] = _Check(effects, ones, table)
                    if not checks[ones].holds(op):
                        wrong = [*(known for known in wrong if not ones <= known), ones]
    clauses = [" or ".join(f"{name} >= 2" for name in sorted(ones)) for ones in wrong]
    clauses += [f"{name} >= 1" for name in small if {name} not in wrong]
    return [guard for guard in map(parse_size, sorted(clauses)) if isinstance(guard, Expr)]


def _tensor_types(op: Operation) -> list[TensorType]:
    return [type for type in (*op.operand_types, *op.result_types) if isinstance(type, TensorType)]


def _telling_cases(op: Operation, small: frozenset[str]) -> list[frozenset[str]]:
    """Sets of symbols that may be 1 at once. Only layouts and windows depend on more than each by itself."""
    if not isinstance(op, SignatureOp):
        return []
    types = [type for type in _tensor_types(op) if type.symbols & small]
    cases = {frozenset([name]) for name in op.symbols.union(*(type.symbols for type in types)) & small}
    for type in types:
        names = type.symbols & small
        if 1 < len(names) <= _MAX_SYMBOLS_OF_A_TYPE and (isinstance(op, WindowOp) or not type.is_contiguous):
            cases.update(frozenset(some) for count in range(len(names)) for some in combinations(names, count + 1))
    return sorted(cases, key=len)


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
    def __init__(self, effects: Effects, ones: frozenset[str], table: Mapping[str, SymbolInfo]) -> None:
        self._effects, self._ones = effects, ones
        self._sizes = Hints({name: 1 if name in ones else max(info.hint, 2) for name, info in table.items()})
        self._least = Hints({name: 1 if name in ones else info.low or 2 for name, info in table.items()})

    def holds(self, op: Operation) -> bool:
        assert isinstance(op, SignatureOp)
        operands = [type for type in op.operand_types if isinstance(type, TensorType) and type.symbols & self._ones]
        if any(len(type.symbols) > _MAX_SYMBOLS_OF_A_TYPE and not type.is_contiguous for type in _tensor_types(op)):
            return False
        sizes = (size for type in op.result_types if isinstance(type, TensorType) for size in type.shape)
        if not all(self._scales(size) or self._follows_from_operands(op, size) for size in sizes):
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

    def _follows_from_operands(self, op: Operation, size: Size) -> bool:
        """Whether a rounded size is an operand's, or a window's count. With no layouts to choose from, those hold."""
        if not all(type.is_contiguous for type in _tensor_types(op)):
            return False
        if isinstance(op, WindowOp):
            return evaluate(size, self._least) >= 1
        return any(size in type.shape for type in op.operand_types if isinstance(type, TensorType))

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
