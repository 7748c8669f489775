"""The one analysis of aliases and effects. Every pass that moves, merges or drops an op asks it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsTerminator, OpTrait
from xdsl.utils.exceptions import VerifyException

from fxdnn.dialects import buffer, fx
from fxdnn.dialects.functions import (
    MAX_CALL_DEPTH,
    WEIGHT,
    argument_attribute,
    functions,
    is_prepare_call,
    referenced_functions,
)
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.blocks import class_has_trait, is_marker, phases, used_values
from fxdnn.dialects.support.sizes import is_data_dependent
from fxdnn.dialects.support.types import symbols_of

_WORLD = "world"  # the random generator, and all that is seen from outside
_CALLER = "caller"  # the memory of the arguments, any two of which may overlap


class HasOrderedEffect(OpTrait):
    """For ops of other packages: the op is never merged or dropped, and keeps its order among such ops."""


@dataclass(frozen=True)
class OpEffects:
    """What one op does besides computing new tensors from its operands."""

    writes: tuple[SSAValue, ...] = ()
    aliases: tuple[tuple[SSAValue, SSAValue], ...] = ()
    """Pairs of a result and another value that may share memory."""
    exposes: tuple[SSAValue, ...] = ()
    """Operands whose storage the op may keep or inspect."""
    ordered: bool = False
    binds: tuple[str, ...] = ()


_NO_EFFECTS = OpEffects()


def is_return(op: Operation) -> bool:
    return isinstance(op, fx.ReturnOp) or class_has_trait(type(op), IsTerminator)


def own_effects(op: Operation) -> OpEffects | None:
    """What the op does; None if that depends on a function or a region, or is unknown."""
    if isinstance(op, fx.ViewOp):
        return OpEffects(aliases=((op.result, op.operands[0]),))
    if isinstance(op, fx.WriteOp):
        return OpEffects(writes=(op.destination,), aliases=((op.result, op.destination),))
    if isinstance(op, fx.MeasureOp):
        return OpEffects(binds=op.binds)
    if referenced_functions(op):
        return None
    if isinstance(op, fx.CallOp):
        operands = tuple(op.operands)
        return OpEffects(
            writes=tuple(operands[index] for index in op.writes),
            aliases=tuple((op.results[result], operands[index]) for result, index in op.aliases),
            exposes=op.exposed,
            ordered=op.order is not None,
            binds=op.binds,
        )
    if is_marker(op) or class_has_trait(type(op), HasOrderedEffect):
        return OpEffects(ordered=True)
    if is_return(op) or (isinstance(op, SignatureOp) and not isinstance(op, fx.GraphOp | buffer.BufferOp)):
        return _NO_EFFECTS
    return None


class Callees:
    """The effects of a module's functions, each worked out once. Share one among analyses of a module."""

    def __init__(self, module: Operation | None) -> None:
        self._module = module
        self._analyses: dict[str, Effects] = {}
        self._open: list[str] = []

    @cached_property
    def _table(self) -> dict[str, func.FuncOp]:
        return functions(self._module) if isinstance(self._module, ModuleOp) else {}

    def analysis(self, name: str) -> Effects | None:
        if name not in self._analyses and name in self._table:
            if name in self._open or len(self._open) > MAX_CALL_DEPTH:
                raise VerifyException(f"@{name} is recursive, or calls nest over {MAX_CALL_DEPTH} deep")
            self._open.append(name)
            self._analyses[name] = Effects(self._table[name].body.block, self)
            self._open.pop()
        return self._analyses.get(name)


class Effects:
    """The aliases and effects in one block, as it stood when this was made.

    Values that may share memory form a class. All arguments but the weights are one class, unless they are
    known to be `distinct`.
    """

    def __init__(self, block: Block, callees: Callees | None = None, *, distinct: bool = False) -> None:
        self.block = block
        parent = block.parent_op()
        top = block.get_toplevel_object()
        self._callees = callees or Callees(top if isinstance(top, Operation) else None)
        marked = argument_attribute(parent, WEIGHT) if isinstance(parent, func.FuncOp) else {}
        self._weights = {arg for arg in block.args if arg.index in marked}
        self._apart = set(block.args) if distinct else self._weights
        self._parents: dict[Hashable, Hashable] = {}
        self._effects = {op: self._describe(op) for op in block.ops}
        for effects in self._effects.values():
            for result, other in effects.aliases:
                ours, theirs = self.memory(result), self.memory(other)
                if ours is not theirs:
                    # The caller's class keeps its name.
                    ours, theirs = (theirs, ours) if ours is _CALLER else (ours, theirs)
                    self._parents[ours] = theirs
        self._returned = [v for op in self._effects if is_return(op) for v in op.operands]
        self._written = {self.memory(v) for e in self._effects.values() for v in e.writes}
        self._exposed = {self.memory(v) for e in self._effects.values() for v in e.exposes}
        self._exposed.update(map(self.memory, self._returned))

    def _describe(self, op: Operation) -> OpEffects:
        if (own := own_effects(op)) is not None:
            return own
        return self._describe_call(op, [self._callees.analysis(name) for name in referenced_functions(op)] or [None])

    def _describe_call(self, op: Operation, bodies: list[Effects | None]) -> OpEffects:
        """The effects of running functions on the op's operands. An unknown function may do anything."""
        operands = tuple(used_values(op))
        writes = ordered = exposes = False
        aliases: list[tuple[SSAValue, SSAValue]] = []
        for body in bodies:
            if body is None or len(body._returned) != len(op.results):
                shared = list(op.results)
            else:
                shared = [r for r, v in zip(op.results, body._returned, strict=True) if not body.is_local(v)]
                first: dict[Hashable, SSAValue] = {}
                for result, value in zip(op.results, body._returned, strict=True):
                    if (twin := first.setdefault(body.memory(value), result)) is not result:
                        aliases.append((result, twin))
            if shared:
                aliases += [(shared[0], other) for other in (*shared[1:], *operands)]
            writes |= body is None or any(map(body.is_written, body.block.args))
            exposes |= body is None or any(map(body.is_exposed, body.block.args))
            ordered |= body is None or any(effects.ordered for effects in body._effects.values())
        binds: tuple[str, ...] = ()
        if isinstance(op, fx.CallOp):
            aliases += [(op.results[result], operands[index]) for result, index in op.aliases]
            binds, exposes = op.binds, True
        else:
            binds = tuple(s for body in bodies if body for e in body._effects.values() for s in e.binds)
        return OpEffects(operands if writes else (), tuple(aliases), operands if exposes else (), ordered, binds)

    def of(self, op: Operation) -> OpEffects:
        return self._effects[op]

    def memory(self, value: SSAValue) -> Hashable:
        """A key that is the same for all values that may share memory."""
        owner = value.owner
        inside = owner.parent is self.block if isinstance(owner, Operation) else value in self._apart
        key: Hashable = value if inside else _CALLER
        path = []
        while key in self._parents:
            path.append(key)
            key = self._parents[key]
        for step in path:
            self._parents[step] = key
        return key

    def is_written(self, value: SSAValue) -> bool:
        """Whether any op of the block may write the value's memory."""
        return self.memory(value) in self._written

    def is_exposed(self, value: SSAValue) -> bool:
        """Whether the value's memory is returned, or handed to an op that can keep or inspect it."""
        return self.memory(value) in self._exposed

    def is_pinned(self, value: SSAValue) -> bool:
        """Whether the value's strides and identity can be observed. If not, only its elements matter."""
        memory = self.memory(value)
        return memory in self._written or memory in self._exposed

    @cached_property
    def _outside(self) -> set[Hashable]:
        prepared = (result for op in self._effects if is_prepare_call(op) for result in op.results)
        return {_CALLER, *map(self.memory, (*self._apart, *prepared))}

    def is_local(self, value: SSAValue) -> bool:
        """Whether the value's memory is allocated by this run of the block."""
        return self.memory(value) not in self._outside

    def reads(self, op: Operation) -> Iterable[SSAValue]:
        """The values whose elements the op reads."""
        return () if isinstance(op, fx.ViewOp) else used_values(op)

    def is_removable(self, op: Operation) -> bool:
        """Whether the op may be dropped once its results are unused."""
        effects = self._effects[op]
        return not (effects.writes or effects.ordered or effects.binds or is_return(op))

    def is_pure(self, op: Operation) -> bool:
        """Whether the op gives the same results wherever in its phase it runs, and however often."""
        return self.is_removable(op) and not (self._written and any(map(self.is_written, self.reads(op))))

    @cached_property
    def _constants(self) -> set[SSAValue]:
        found: set[SSAValue] = {weight for weight in self._weights if not self.is_written(weight)}
        for op in self._effects:
            if is_prepare_call(op) or (
                isinstance(op, SignatureOp)
                and all(value in found for value in used_values(op))
                and self.is_pure(op)
                and not op.symbols
                and not referenced_functions(op)
            ):
                found.update(result for result in op.results if not self.is_written(result))
        return found

    def is_constant(self, value: SSAValue) -> bool:
        """Whether the value depends on nothing but weights."""
        return value in self._constants

    @cached_property
    def edges(self) -> dict[Operation, list[Operation]]:
        """For each op, the ops that must run before it for a reason other than its operands.

        Ops that touch one resource keep the order in which they stand. There are O(ops) edges in all.
        """
        edges: dict[Operation, list[Operation]] = {op: [] for op in self._effects}
        self._add_conflicts(edges)
        self._add_symbols(edges)
        self._add_phases(edges)
        return edges

    def _add_conflicts(self, edges: dict[Operation, list[Operation]]) -> None:
        writer: dict[Hashable, Operation] = {}
        readers: dict[Hashable, list[Operation]] = defaultdict(list)
        for op, effects in self._effects.items():
            if is_return(op) or is_marker(op):
                continue
            written = dict.fromkeys([*map(self.memory, effects.writes), *[_WORLD] * effects.ordered])
            read = dict.fromkeys(map(self.memory, self.reads(op))) if self._written else {}
            for resource in read:
                if resource in self._written and resource not in written:
                    edges[op] += [writer[resource]] if resource in writer else []
                    readers[resource].append(op)
            for resource in written:
                edges[op] += readers.pop(resource, []) + ([writer[resource]] if resource in writer else [])
                writer[resource] = op

    def _add_symbols(self, edges: dict[Operation, list[Operation]]) -> None:
        binders = {symbol: op for op, effects in reversed(self._effects.items()) for symbol in effects.binds}
        if not binders:
            return
        checks: dict[str, Operation] = {}
        for op, effects in self._effects.items():
            for symbol in sorted(s for s in self._symbols(op) if s in binders or is_data_dependent(s)):
                # An assertion on a symbol guards the ops that use it later.
                before = checks.get(symbol, binders.get(symbol))
                if before is not None and binders.get(symbol) is not op:
                    edges[op].append(before)
                if effects.ordered:
                    checks[symbol] = op

    def _symbols(self, op: Operation) -> frozenset[str]:
        own = op.symbols if isinstance(op, SignatureOp) else frozenset().union(*map(symbols_of, op.result_types))
        bodies = filter(None, map(self._callees.analysis, referenced_functions(op)))
        return own.union(*(body._all_symbols for body in bodies))

    @cached_property
    def _all_symbols(self) -> frozenset[str]:
        return frozenset().union(*map(self._symbols, self._effects))

    def _add_phases(self, edges: dict[Operation, list[Operation]]) -> None:
        markers = [op for op in self._effects if is_marker(op)]
        if not markers:
            return
        phase_of = phases(self.block)
        ends = {phase_of[marker]: marker for marker in markers}
        if sorted(ends) != list(range(len(markers))):
            raise VerifyException(f"the markers must end the phases 0 to {len(markers) - 1}, one each")
        for op, phase in phase_of.items():
            if is_return(op):
                continue
            if not 0 <= phase <= len(markers):
                raise VerifyException(f"{op.name} is in phase {phase}, but the last phase is {len(markers)}")
            if phase > 0:
                edges[op].append(ends[phase - 1])
            if phase in ends and ends[phase] is not op:
                edges[ends[phase]].append(op)

    def predecessors(self, op: Operation) -> list[Operation]:
        """All ops of the block that must run directly before `op`. The return follows everything anyway."""
        owners = (value.owner for value in used_values(op))
        producers = [o for o in owners if isinstance(o, Operation) and o.parent is self.block]
        return list(dict.fromkeys(producers + self.edges[op]))
