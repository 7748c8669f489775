"""Turns a recorded trace into a module of the fx dialect."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from xdsl.dialects import func
from xdsl.dialects.builtin import LocationAttr, ModuleOp, StringAttr, UnknownLoc
from xdsl.ir import Block, Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.functions import MAIN, make_function
from fxdnn.dialects.support.base import first_invalid
from fxdnn.dialects.support.blocks import drop_unattached_users, stamp_phases, unattached
from fxdnn.dialects.support.errors import FxdnnError, at
from fxdnn.dialects.support.literals import FunctionRef, Term, leaves
from fxdnn.dialects.support.sizes import Expr, Size
from fxdnn.dialects.support.types import ORDINARY, ScalarType, TensorType, symbols_of
from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.importer.composites import by_name, written_by
from fxdnn.frontend.importer.conversions import Site, conversion_for
from fxdnn.frontend.importer.returns import Returns
from fxdnn.frontend.importer.trace import DTYPE_NAMES, NUMBERS, Call, Modes, Trace, Value, size_of
from fxdnn.frontend.torch_internals import SYMBOLIC, HigherOrderOperator, OpOverload, pytree

_FUNCTIONAL_NAMESPACES = ("aten", "prims", "quantized_decomposed")
"""Ops of other namespaces run unknown code, so they are never merged, hoisted or dropped."""


@dataclass(frozen=True)
class Result:
    """Stands for the function's result with this index, in the structure that the graph returns."""

    index: int


def import_trace(trace: Trace) -> tuple[ModuleOp, Any]:
    """The module, and the graph's outputs with a `Result` in the place of each that `@main` returns."""
    module = ModuleOp([])
    main, outputs = _FunctionBuilder(trace, module, {}, set()).build(MAIN)
    module.body.block.add_op(main)
    return module, outputs


class _FunctionBuilder:
    def __init__(self, trace: Trace, module: ModuleOp, functions: dict[str, str], symbols: set[str]) -> None:
        self.trace, self.module, self.functions = trace, module, functions
        self.block = Block(arg_types=[value.type for value in trace.inputs])
        self.values: dict[Value, SSAValue] = dict(zip(trace.inputs, self.block.args, strict=True))
        self.symbols = symbols.union(*map(symbols_of, self.block.arg_types))
        self.location: LocationAttr = UnknownLoc()
        self.autocast: list[torch.dtype | None] = [None]
        self.grad = trace.modes.grad

    def build(self, name: str) -> tuple[func.FuncOp, Any]:
        for call in self.trace.calls:
            self.location = call.location
            self.switch_modes(call.modes)
            self.add_call(call)
        self.location = UnknownLoc()
        while self.autocast.pop() is not None or self.autocast:
            self.emit(fx.AutocastExitOp())
        results: list[SSAValue] = []
        returned = (leaf for leaf in pytree.tree_leaves(self.trace.outputs) if isinstance(leaf, Value))
        returns = Returns(self.trace.inputs, returned, self.emit)

        def result(leaf: Any) -> Any:
            if isinstance(leaf, Value):
                results.append(returns.as_seen(leaf, self.value(leaf)) if name == MAIN else self.value(leaf))
            elif isinstance(leaf, SYMBOLIC if name == MAIN else NUMBERS):
                results.append(self.scalar(leaf))
            else:
                return leaf
            return Result(len(results) - 1)

        outputs = pytree.tree_map(result, self.trace.outputs)
        function = make_function(name, self.block, results)
        stamp_phases(self.block)
        return function, outputs

    def emit(self, op: Operation) -> Operation:
        for new in [*unattached(op.operands), op]:
            new.location = self.location
            self.block.add_op(new)
        return op

    def switch_modes(self, modes: Modes) -> None:
        if modes.autocast != self.autocast[-1]:
            if len(self.autocast) > 1 and modes.autocast == self.autocast[-2]:
                self.autocast.pop()
                self.emit(fx.AutocastExitOp())
            else:
                self.autocast.append(modes.autocast)
                self.emit(fx.AutocastEnterOp(modes.autocast and DTYPE_NAMES[modes.autocast]))
        if modes.grad != self.grad:
            self.grad = modes.grad
            self.emit(fx.GradModeOp(modes.grad))

    def scalar(self, number: Any) -> SSAValue:
        return self.emit(fx.ScalarOp(type=ScalarType(size_of(number)))).results[0]

    def value(self, value: Value) -> SSAValue:
        if value not in self.values:
            assert value.constant is not None
            if not isinstance(type := value.type, TensorType):
                raise FxdnnError(f"the constant{at(self.location)} is not a dense CPU tensor; make it an input")
            with internals.unset_fake_temporarily():
                elements = value.constant.reshape(-1).tolist()
            same = len(set(map(repr, elements))) == 1
            self.values[value] = self.emit(fx.ConstantOp(elements[:1] if same else elements, type=type)).results[0]
        return self.values[value]

    def argument(self, item: Any) -> Any:
        """An argument of a recorded call as the IR holds it."""
        match item:
            case Value():
                return self.value(item)
            case None | bool() | int() | float() | complex() | str():
                return item
            case torch.SymInt() | torch.SymFloat() | torch.SymBool():
                size = size_of(item)
                return size if not isinstance(size, Expr) or size.symbols else size.evaluate({})
            case list() | tuple():
                return tuple(map(self.argument, item))
            case dict():
                return Term("dict", (tuple((key, self.argument(value)) for key, value in item.items()),))
            case torch.dtype():
                return Term(DTYPE_NAMES[item])
            case torch.layout() | torch.memory_format() | torch.qscheme():
                return Term(str(item).removeprefix("torch."))
            case torch.device():
                return Term("device", (str(item),))
            case OpOverload():
                return Term("op", (str(item),))
            case Trace():
                return FunctionRef(self.function(item))
        raise FxdnnError(f"an argument of type {type(item).__name__}{at(self.location)} cannot be written in the IR")

    def function(self, trace: Trace) -> str:
        """The name of a subgraph's function. Subgraphs that read alike share one."""
        function, _ = _FunctionBuilder(trace, self.module, self.functions, self.symbols).build("subgraph")
        text = str(function)
        if text not in self.functions:
            self.functions[text] = f"subgraph_{len(self.functions)}"
            function.sym_name = StringAttr(self.functions[text])
            self.module.body.block.add_op(function)
        return self.functions[text]

    def add_call(self, call: Call) -> None:
        types = [output.type for output in call.outputs]
        binds = sorted(frozenset().union(*map(symbols_of, types)) - self.symbols)
        args, kwargs = self.argument(call.args), {key: self.argument(value) for key, value in call.kwargs.items()}
        self.symbols.update(binds)
        results: Sequence[SSAValue | None] | None = None
        if call.target is torch.ops.higher_order.invoke_subgraph and not binds:
            operands = [self.value(item) if isinstance(item, Value) else self.scalar(item) for item in call.args[2:]]
            results = self.emit(func.CallOp(args[0].name, operands, types)).results
        elif isinstance(call.target, OpOverload) and not binds and not _may_overlap_partly(call):
            results = self.structured(call, by_name(call.target, args, kwargs), types)
        if results is None:
            results = self.generic(call, args, kwargs, types, binds)
        self.values.update({value: ssa for value, ssa in zip(call.outputs, results, strict=True) if ssa is not None})

    def structured(self, call: Call, arguments: dict[str, Any], types: list[Any]) -> list[SSAValue | None] | None:
        """The call as structured ops, if there are some whose verifiers accept it."""
        found = conversion_for(call.target)
        operands = [leaf for leaf in leaves(list(arguments.values())) if isinstance(leaf, SSAValue)]
        all_types = [*types, *(operand.type for operand in operands)]
        if found is None or not types or not all(isinstance(t, TensorType) and t.dtype in ORDINARY for t in all_types):
            return None
        convert, in_place = found
        if in_place and 0 in types[0].strides:
            return None  # Only PyTorch knows which ops may write to a broadcast.
        site = Site(types[0].dense(types[0].order) if in_place else types[0], types, call.target)
        converted = convert(site, *(tuple(item) if isinstance(item, list) else item for item in arguments.values()))
        values = [] if converted is None else [converted] if isinstance(converted, SSAValue) else list(converted)
        if values and in_place:
            values = [fx.WriteOp(operands[0], values[0], type=types[0]).result]
        values = [
            value
            if value.type == type or (isinstance(value.owner, fx.ViewOp) and call.target.is_view)
            else fx.copy(value, type)
            for value, type in zip(values, types, strict=False)
        ]
        complete = values and not any(output.is_used for output in call.outputs[len(values) :])
        new_ops = unattached(values)
        accepted = complete and not first_invalid(new_ops) and [v.type for v in values] == types[: len(values)]
        if not accepted:
            drop_unattached_users(operands)
            return None
        for op in new_ops:
            self.emit(op)
        return [*values, *[None] * (len(types) - len(values))]

    def generic(self, call: Call, args: Any, kwargs: dict[str, Any], types: list[Any], binds: list[str]) -> Any:
        target = call.target
        operands = [leaf for leaf in pytree.tree_leaves((call.args, call.kwargs)) if isinstance(leaf, Value)]
        changes_metadata = isinstance(target, OpOverload) and torch.Tag.inplace_view in target.tags
        if changes_metadata and not _is_callers_tensor(args[0]):
            # Two Python objects may have become one value, and only this one must change.
            alias = fx.CallOp("aten.alias.default", args[:1], aliases=[(0, 0)], type=args[0].type, writes=[0])
            args = (self.emit(alias).results[0], *args[1:])
        written = _written(call)
        aliases = [
            (result, index)
            for result, output in enumerate(call.outputs)
            for index, operand in enumerate(operands)
            if _may_alias(output, operand)
        ]
        op = fx.CallOp(
            f"higher_order.{target.name()}" if isinstance(target, HigherOrderOperator) else str(target),
            args,
            list(kwargs.items()),
            writes=[index for index, operand in enumerate(operands) if operand in written],
            aliases=aliases,
            order=_order(call, bool(written), bool(binds)),
            binds=binds,
            type=types,
        )
        return self.emit(op).results


def _is_callers_tensor(value: SSAValue) -> bool:
    """Whether the value is the very object that the caller passed."""
    while isinstance(op := value.owner, fx.WriteOp) or (isinstance(op, fx.CallOp) and 0 in op.writes):
        if isinstance(op, fx.CallOp) and op.target == "aten.alias.default":
            return False
        value = op.operands[0]
    return isinstance(value.owner, Block)


def _may_alias(output: Value, operand: Value) -> bool:
    if output.storage is not None and operand.storage is not None:
        return output.storage == operand.storage
    # The parts of a sparse tensor cannot be observed.
    return isinstance(output.example, torch.Tensor) and isinstance(operand.example, torch.Tensor)


def _written(call: Call) -> list[Value]:
    if not isinstance(call.target, OpOverload):
        return []
    return [leaf for leaf in written_by(call.target, call.args, call.kwargs) if isinstance(leaf, Value)]


def _may_overlap_partly(call: Call) -> bool:
    """Whether the op writes a part of what it reads. PyTorch's kernel refuses that where both operands are dense."""

    def span(value: Value) -> tuple[Size, Size] | None:
        if not isinstance(type := value.type, TensorType) or not type.is_dense:
            return None
        start = size_of(value.example.storage_offset()) * value.example.itemsize
        return start, start + type.nbytes

    def is_before(end: Size, start: Size) -> bool:
        return isinstance(gap := start - end, int) and gap >= 0

    operands = [leaf for leaf in pytree.tree_leaves((call.args, call.kwargs)) if isinstance(leaf, Value)]
    pairs = ((a, b) for a in _written(call) for b in operands if a is not b and a.storage == b.storage)
    for written, read in pairs:
        ours, theirs = span(written), span(read)
        is_same = ours == theirs and written.strides == read.strides
        if ours and theirs and not (is_same or is_before(ours[1], theirs[0]) or is_before(theirs[1], ours[0])):
            return True
    return False


def _order(call: Call, writes: bool, binds: bool) -> str | None:
    target = call.target
    if isinstance(target, HigherOrderOperator):
        return None if any(isinstance(item, Trace) for item in call.args) else "io"
    if torch.Tag.nondeterministic_seeded in target.tags:
        return "random"
    only_checks = not (writes or binds or any(isinstance(output.example, torch.Tensor) for output in call.outputs))
    return (
        "io" if only_checks or target.namespace not in _FUNCTIONAL_NAMESPACES or internals.has_effects(target) else None
    )
