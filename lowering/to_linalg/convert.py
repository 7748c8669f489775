"""The pass: converts each function op by op, and refuses what it cannot."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr, i1
from xdsl.dialects.tensor import ExtractOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import PassFailedException

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Callees, Effects
from fxdnn.dialects.functions import NAME, WEIGHT, argument_names, functions, guards, returned, symbol_table
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.errors import at
from fxdnn.dialects.support.literals import FunctionRef, map_leaves
from fxdnn.dialects.support.sizes import Size
from fxdnn.dialects.support.types import ScalarType, TensorType, symbols_of
from fxdnn.lowering.to_linalg import indexing, layers, pointwise, recurrent  # noqa: F401  (they fill CONVERSIONS)
from fxdnn.lowering.to_linalg.builder import CONVERSIONS, Builder, Tensor, converts, tensor_type
from fxdnn.lowering.to_linalg.functions import Unsupported
from fxdnn.lowering.to_linalg.memory import Memory
from fxdnn.lowering.to_linalg.sizes import scalar_type
from fxdnn.passes.schedule.order import Order
from fxdnn.passes.simplify.dce import DeadCodeElimination
from fxdnn.passes.simplify.inline import Inline
from fxdnn.passes.simplify.resolve_autocast import ResolveAutocast

SIZES = "fx.sizes"
"""On an argument with dynamic sizes: all its sizes, in symbols."""
ASSUMES = "fx.assumes"
"""On the module: the conditions on those symbols under which it is right."""
_IN_THE_TYPE = {"dtype", "layout", "device", "pin_memory", "memory_format"}
"""The keywords of ATen's ops that say no more than the result's type."""


def _type(type: Attribute) -> Attribute:
    if isinstance(type, ScalarType):
        return scalar_type(type)
    if not isinstance(type, TensorType) or type.packing:
        raise Unsupported(f"it has the type {type}")
    return tensor_type(type.dtype, type.shape)


@contextmanager
def _refusing(op: Operation, name: str | None = None) -> Iterator[None]:
    try:
        yield
    except Unsupported as reason:
        name = name or (f'fx.call "{op.target}"' if isinstance(op, fx.CallOp) else op.name)
        raise PassFailedException(f"cannot convert {name}{at(op.location)}: {reason}") from None


def _conversion(op: Operation) -> Any:
    if isinstance(op, fx.CallOp):
        target = op.target.removeprefix("aten.")
        keys: Sequence[Any] = [target.replace("_.", ".") if op.writes == (0,) else target]
    else:
        keys = type(op).__mro__
    for key in keys:
        if key in CONVERSIONS:
            return CONVERSIONS[key]
    is_lowered = op.dialect_name() in ("onednn", "kernel", "buffer")
    raise Unsupported("it is lowered already; convert an earlier stage" if is_lowered else "there is no conversion")


class _Body:
    """Converts the ops of one fx function into the builder's current block."""

    def __init__(self, builder: Builder, function: func.FuncOp, callees: Callees) -> None:
        self._builder, self._block, self._callees = builder, function.body.block, callees
        names: dict[SSAValue, str] = dict(zip(function.args, argument_names(function), strict=True))
        self._memory, self._effects = (
            Memory(builder, lambda op: self._results(op)[0], names),
            Effects(self._block, callees),
        )

    def run(self, arguments: Sequence[Tensor | Size]) -> list[Tensor | Size]:
        for old, new in zip(self._block.args, arguments, strict=True):
            if isinstance(new, Tensor):
                self._memory.define(old, self._builder.retyped(new, old.type.shape))  # type: ignore[attr-defined]
        for op in list(self._block.ops)[:-1]:
            with self._converting(op):
                self._convert(op)
        return list(map(self._resolve, returned(self._block)))

    @contextmanager
    def _converting(self, op: Operation) -> Iterator[None]:
        outer, self._builder.location = self._builder.location, op.location
        with _refusing(op):
            yield
        self._builder.location = outer

    def _resolve(self, leaf: Any) -> Any:
        if isinstance(leaf, FunctionRef):
            body = self._callees.analysis(leaf.name)
            function = body and body.block.parent_op()
            if not isinstance(function, func.FuncOp):
                raise Unsupported(f"@{leaf.name} has no body")
            return lambda *arguments: _Body(self._builder, function, self._callees).run(arguments)
        if not isinstance(leaf, SSAValue):
            return leaf
        return leaf.type.data if isinstance(leaf.type, ScalarType) else self._memory.read(leaf)

    def _convert(self, op: Operation) -> None:
        memory, effects = self._memory, self._effects.of(op)
        if isinstance(op, fx.ViewOp):
            memory.alias(op.result, op.x)
        elif isinstance(op, fx.WriteOp):
            memory.write(op.destination, self._builder.conform(memory.read(op.source), op.type.dtype, op.type.shape))
            memory.alias(op.result, op.destination)
        elif isinstance(op, fx.CallOp) and op.writes == (0,) and op.aliases == ((0, 0),) and not op.functions:
            if any(value.type.dtype != op.type.dtype for value in op.operands):  # type: ignore[attr-defined]
                raise Unsupported("it works in place on mixed dtypes")
            memory.write(op.operands[0], self._results(op)[0])
            memory.alias(op.result, op.operands[0])
        elif not isinstance(op, fx.ScalarOp):
            for result, content in zip(op.results, self._results(op), strict=True):
                memory.define(result, content)
            if effects.writes or any(self._effects.is_written(result) for result, _ in effects.aliases):
                raise Unsupported("it shares memory that is written")

    def _results(self, op: Operation) -> list[Tensor]:
        with self._converting(op):
            conversion = _conversion(op)
            assert isinstance(op, SignatureOp)
            for type in (*op.operand_types, *op.result_types):
                _type(type)
            if not all(isinstance(type, TensorType) for type in op.result_types):
                raise Unsupported("it returns a number")
            named = {name: map_leaves(value, self._resolve) for name, value in op.arguments.items()}
            given = ()
            if isinstance(op, fx.CallOp):
                if op.order and not op.functions:
                    raise Unsupported("it has an effect")
                given, named = named["args"], {k: v for k, v in named["kwargs"] if k not in _IN_THE_TYPE}
                try:
                    inspect.signature(conversion).bind(self._builder, op, *given, **named)
                except TypeError:
                    raise Unsupported("there is no conversion for these arguments") from None
            made = conversion(self._builder, op, *given, **named)
            pairs = zip([made] if isinstance(made, Tensor) else made, op.result_types, strict=True)
            results = [self._builder.retyped(x, type.shape) for x, type in pairs]  # type: ignore[attr-defined]
            for old, new in zip(op.results, results, strict=True):
                new.value.name_hint = new.value.name_hint or old.name_hint
            return results


def _truth(b: Builder, test: Tensor | Size) -> SSAValue:
    if not isinstance(test, Tensor):
        return b.sizes.of(test, i1)
    return b.add(ExtractOp(b.conform(b.reshape(test, ()), "bool", ()).value, [], i1))


def _yielded(b: Builder, op: fx.CallOp, results: Sequence[Tensor]) -> scf.YieldOp:
    pairs = zip(results, op.result_types, strict=True)
    return scf.YieldOp(*(b.retyped(x, type.shape).value for x, type in pairs))  # type: ignore[attr-defined]


def _tensors(op: fx.CallOp, values: Sequence[SSAValue]) -> list[Tensor]:
    return [Tensor(value, type.dtype, type.shape) for value, type in zip(values, op.result_types, strict=True)]  # type: ignore[attr-defined]


@converts("higher_order.cond")
def _cond(b: Builder, op: fx.CallOp, test: Any, then: Any, otherwise: Any, operands: Sequence[Any]) -> list[Tensor]:
    first, second = (b.region((), lambda run=run: _yielded(b, op, run(*operands))) for run in (then, otherwise))
    b.add(branch := scf.IfOp(_truth(b, test), list(map(_type, op.result_types)), first, second))
    return _tensors(op, branch.results)


@converts("higher_order.while_loop")
def _while(b: Builder, op: fx.CallOp, test: Any, body: Any, carried: Sequence[Tensor], extra: Any) -> list[Tensor]:
    carried = _tensors(op, [b.retyped(x, t.shape).value for x, t in zip(carried, op.result_types, strict=True)])  # type: ignore[attr-defined]

    def goes_on(*state: Tensor) -> scf.ConditionOp:
        return scf.ConditionOp(_truth(b, test(*state, *extra)[0]), *(x.value for x in state))

    regions = b.region(carried, goes_on), b.region(carried, lambda *state: _yielded(b, op, body(*state, *extra)))
    b.add(loop := scf.WhileOp([x.value for x in carried], [x.value.type for x in carried], *regions))
    return _tensors(op, loop.results)


def _argument_attributes(function: func.FuncOp) -> Iterator[DictionaryAttr]:
    for argument in function.args:
        given = function.arg_attrs.data[argument.index].data if function.arg_attrs else {}
        kept = {name: given[name] for name in (WEIGHT, NAME) if name in given}
        if symbols_of(type := argument.type):
            sizes = type.shape if isinstance(type, TensorType) else [type.data]  # type: ignore[attr-defined]
            kept[SIZES] = ArrayAttr(StringAttr(str(size)) for size in sizes)
        yield DictionaryAttr(kept)


def _function(function: func.FuncOp, callees: Callees) -> func.FuncOp:
    name, types = function.sym_name.data, function.body.block.arg_types
    with _refusing(function, f"the signature of @{name}"):
        block = Block(arg_types=map(_type, types))
        for old, new in zip(function.args, block.args, strict=True):
            new.name_hint = old.name_hint
        builder = Builder(types, block.args)
        pairs = zip(block.args, types, strict=True)
        arguments = [Tensor(v, t.dtype, t.shape) if isinstance(t, TensorType) else 0 for v, t in pairs]
        outputs = list(map(_type, function.function_type.outputs))
        with builder.inside(block):
            results = zip(_Body(builder, function, callees).run(arguments), outputs, strict=True)
            builder.add(
                func.ReturnOp(*(x.value if isinstance(x, Tensor) else builder.sizes.of(x, t) for x, t in results))
            )
    prologue = [builder.prologue.detach_op(op) for op in list(builder.prologue.ops)]
    block.insert_ops_before(prologue, next(iter(block.ops)))
    for op in list(block.walk(reverse=True, region_first=False)):
        if op.results and op.parent and not any(result.uses for result in op.results):
            op.parent.erase_op(op)
    rows = ArrayAttr(_argument_attributes(function))
    result = func.FuncOp(
        name, (block.arg_types, outputs), Region(block), arg_attrs=rows if any(r.data for r in rows) else None
    )
    result.location = function.location
    return result


def _assumptions(module: ModuleOp) -> Iterator[str]:
    for symbol, (_, low, high) in symbol_table(module).items():
        yield from [f"{symbol} >= {low}"] * (low is not None) + [f"{symbol} <= {high}"] * (high is not None)
    for guard in guards(module):
        yield ast.unparse(ast.parse(guard.text))


@dataclass(frozen=True)
class ToLinalg(ModulePass):
    """Turns fx into MLIR's `linalg`, `tensor`, `arith`, `math`, `scf` and `func`, for other compilers.

    Public functions keep their arguments and results, in order. An op with no conversion is an error, and so is a write
    to an argument.
    """

    name = "fx-to-linalg"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for step in (Order(), Inline(prepare=True, fused=True), ResolveAutocast(), DeadCodeElimination()):
            step.apply(ctx, op)
        callees, private = Callees(op), StringAttr("private")
        converted = [_function(f, callees) for f in functions(op).values() if f.sym_visibility != private]
        assumed = list(map(StringAttr, dict.fromkeys(_assumptions(op))))
        for old in list(op.ops):
            op.body.block.erase_op(old)
        op.body.block.add_ops(converted)
        op.attributes = {ASSUMES: ArrayAttr(assumed)} if assumed else {}
