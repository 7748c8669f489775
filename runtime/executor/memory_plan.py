"""What every shape shares: a function's ops in one flat list, and the buffer in which each value lives."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from itertools import accumulate
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.effects import Callees, Effects
from fxdnn.dialects.functions import (
    WEIGHT,
    argument_attribute,
    callee_name,
    functions,
    inline_body,
    inline_calls,
    is_prepare_call,
    returned,
)
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.errors import FxdnnError, at
from fxdnn.dialects.support.sizes import Size, is_data_dependent
from fxdnn.dialects.support.types import DTYPES, TensorType, symbols_of, tensor
from fxdnn.runtime.native import NATIVE


class Home(Enum):
    ARENA = auto()
    FRESH = auto()
    """Allocated on each call, since it outlives the call or its storage can be seen."""
    GIVEN = auto()
    """An argument, or a result of one of PyTorch's kernels."""
    CONSTANT = auto()
    """A weight or a prepared value."""


@dataclass(eq=False)
class Buffer:
    type: Attribute
    home: Home
    register: int
    first: int
    last: int


class Place(NamedTuple):
    buffer: Buffer
    offset: Size
    """In bytes."""


def depends_on_data(op: SignatureOp) -> bool:
    """Whether the op needs a size or a number that is not known when the call begins."""
    return any(map(is_data_dependent, op.symbols.union(*map(symbols_of, op.operand_types))))


def is_native(op: Operation) -> bool:
    return type(op) in NATIVE or isinstance(op, onednn.ConcatOp)


def concat_slots(op: onednn.ConcatOp) -> list[tuple[TensorType, Size]]:
    """The type and the byte offset of each part's slice of the result."""
    result, parts = op.type, [tensor(part) for part in op.parts]
    starts = accumulate((part.shape[op.dim] for part in parts), initial=0)
    step = result.strides[op.dim] * DTYPES[result.dtype].bytes
    return [
        (TensorType.of(part.dtype, part.shape, result.strides), start * step)
        for part, start in zip(parts, starts, strict=False)
    ]


class MemoryPlan:
    def __init__(self, module: ModuleOp, name: str) -> None:
        table = functions(module)
        function = table[name].clone()
        # The copy stays in the module, where its ops can find their kernels.
        function.sym_name = StringAttr(f"{name}.flat")
        module.body.block.add_op(function)
        block = function.body.block
        marked = [block.args[index] for index in argument_attribute(function, WEIGHT) if index < len(block.args)]
        callees = Callees(module)
        self.prepare_call = _flatten(block, table, set(marked), callees)
        self.effects = effects = Effects(block, callees)
        self.arguments = block.args
        self.weights = [arg.index for arg in marked if not effects.is_written(arg)]
        self.written = [arg.index for arg in block.args if effects.is_written(arg)]
        self.results = returned(block)
        self.ops: list[SignatureOp] = []
        self.places: dict[SSAValue, Place] = {}
        self.buffers: list[Buffer] = []
        self.owners: set[SSAValue] = set()
        """The values that are a whole buffer, and not a view or a part of one."""
        self._views: dict[SSAValue, tuple[SSAValue, Size]] = {}
        constants = {block.args[index] for index in self.weights}
        for value in (*block.args, *(self.prepare_call.results if self.prepare_call else ())):
            self._add_buffer(value, Home.CONSTANT if value in constants or value.owner is not block else Home.GIVEN, -1)
        for op in block.ops:
            if op is not self.prepare_call and op is not block.last_op:
                self._add_op(op)
        self._place_values()

    def _add_buffer(self, value: SSAValue, home: Home, first: int) -> None:
        self.buffers.append(Buffer(value.type, home, len(self.buffers), first, first))
        self.places[value] = Place(self.buffers[-1], 0)
        self.owners.add(value)

    def _add_op(self, op: Operation) -> None:
        if not isinstance(op, SignatureOp):
            raise FxdnnError(f"{op.name}{at(op.location)} cannot be run")
        if isinstance(op, fx.ViewOp) and not depends_on_data(op):
            source = tensor(op.x)
            root, offset = self._views.get(op.x, (op.x, 0))
            self._views[op.result] = (root, offset + op.offset_from(source) * DTYPES[source.dtype].bytes)
        elif not isinstance(op, fx.MarkerOp):
            if is_native(op) and depends_on_data(op):
                raise FxdnnError(f"{op.name}{at(op.location)} has a size that depends on data")
            for result in op.results:
                home = Home.FRESH if self.effects.is_exposed(result) else Home.ARENA
                self._add_buffer(result, home if is_native(op) else Home.GIVEN, len(self.ops))
            self.ops.append(op)

    def place(self, value: SSAValue) -> Place:
        root, offset = self._views.get(value, (value, 0))
        buffer, start = self.places[root]
        return Place(buffer, start + offset)

    def root(self, value: SSAValue) -> SSAValue:
        return self._views.get(value, (value, 0))[0]

    def _move(self, root: SSAValue, destination: Place) -> None:
        old, new = self.places[root].buffer, destination.buffer
        new.first, new.last = min(old.first, new.first), max(old.last, new.last)
        self.places[root] = destination
        self.owners.remove(root)

    def _place_values(self) -> None:
        effects = self.effects
        last = {effects.memory(value): step for step, op in enumerate(self.ops) for value in op.operands}
        last |= {effects.memory(value): len(self.ops) for value in self.results}
        for value, (buffer, _) in self.places.items():
            buffer.last = max(buffer.first, last.get(effects.memory(value), -1))
        # Outer concats first, so that the parts of an inner one follow it.
        for op in reversed(self.ops):
            if isinstance(op, onednn.ConcatOp) and not effects.is_written(op.result):
                buffer, start = self.place(op.result)
                for part, (slot, offset) in zip(op.parts, concat_slots(op), strict=True):
                    if part.type == slot and self._is_movable(part):
                        self._move(self.root(part), Place(buffer, start + offset))
        for step, op in enumerate(self.ops):
            if isinstance(op, onednn.PostOpsOp) and (accumulator := op.accumulator) is not None:
                buffer = self.place(accumulator).buffer
                alone = [self.place(operand).buffer for operand in op.operands].count(buffer) == 1
                if alone and buffer.last == step and buffer.home is self.places[op.result].buffer.home is Home.ARENA:
                    self._move(op.result, self.place(accumulator))

    def _is_movable(self, part: SSAValue) -> bool:
        """Whether the part is all of an arena buffer that could just as well lie elsewhere."""
        root = part
        while isinstance(root.owner, fx.ReshapeOp | fx.PermuteOp):
            root = root.owner.x
        accumulates = isinstance(root.owner, onednn.PostOpsOp) and root.owner.accumulator is not None
        in_arena = root in self.owners and self.places[root].buffer.home is Home.ARENA
        return in_arena and not accumulates and not self.effects.is_written(root)


def _flatten(
    block: Block, table: dict[str, func.FuncOp], weights: set[SSAValue], callees: Callees
) -> func.CallOp | None:
    """Inlines all calls and groups, but for a call of `@prepare` whose results can be kept, which it returns."""
    inline_calls(block, table)
    for op in [op for op in block.ops if isinstance(op, fx.GraphOp)]:
        if not isinstance(op.body.block.last_op, fx.ReturnOp):
            raise FxdnnError("an fx.graph is not sorted; run fx-order first")
        inline_body(op, op.body.block)
    inline_calls(block, table)
    calls = [op for op in block.ops if isinstance(op, func.CallOp) and is_prepare_call(op)]
    effects = Effects(block, callees)
    body = callees.analysis(callee_name(calls[0])) if len(calls) == 1 else None
    cached = (
        body is not None
        and weights.issuperset(calls[0].operands)
        and effects.is_pure(calls[0])
        and not any(map(effects.is_pinned, calls[0].results))
        and all(map(body.is_local, returned(body.block)))
        and not any(symbols_of(type) for type in calls[0].result_types)
    )
    if not cached:
        inline_calls(block, table, keep_prepare=False)
    for group in [op for op in block.ops if isinstance(op, fx.FusedOp) and op.kind != "parallel"]:
        inline_body(group, group.body.block)
    return calls[0] if cached else None
