"""The pass, which writes a placement into the IR."""

from collections import defaultdict
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, UnitAttr
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from fxdnn.dialects import buffer, fx, kernel, onednn
from fxdnn.dialects.effects import Callees, Effects
from fxdnn.dialects.functions import functions, referenced_functions
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.types import ScalarType
from fxdnn.lowering.bufferize.flatten import flatten
from fxdnn.lowering.bufferize.placement import Allocation, Placement


@dataclass(frozen=True)
class Bufferize(ModulePass):
    """Inlines calls, and spells out each value's buffer, the views, the updates in place and the live ranges."""

    name = "bufferize"

    entry: str = ""
    """The function to keep, with those that it needs. By default, all public ones are kept."""
    native: tuple[str, ...] = ()
    """The ops of other packages that write into memory that they are given."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        table = functions(op)
        if self.entry and self.entry not in table:
            raise FxdnnError(f"the module has no function @{self.entry}")
        public = [name for name, f in table.items() if not f.sym_visibility or f.sym_visibility.data != "private"]
        kept = [self.entry] if self.entry else public
        for name in kept:
            if not buffer.is_bufferized(table[name]):
                flatten(table[name], op, table)
            called = dict.fromkeys(callee for user in table[name].body.ops for callee in referenced_functions(user))
            kept += [callee for callee in called if callee in table and callee not in kept]
        # A function's effects are those of its callees on tensors, so all are worked out before any is rewritten.
        callees, pending = Callees(op), [table[name] for name in kept if not buffer.is_bufferized(table[name])]
        for function, effects in [(function, Effects(function.body.block, callees)) for function in pending]:
            _mark(function, effects)
            _sink_sources(effects)
            self._rewrite(function, Placement(effects, self._is_native))
        for name in table.keys() - kept:
            op.body.block.erase_op(table[name])

    def _is_native(self, op: Operation) -> bool:
        return (
            isinstance(op, onednn.PrimitiveOp | kernel.LaunchOp | kernel.ConcatOp | fx.FusedOp)
            or op.name in self.native
        )

    def _rewrite(self, function: func.FuncOp, placement: Placement) -> None:
        block = function.body.block
        buffers: dict[Allocation, SSAValue] = {}
        homes: dict[SSAValue, SSAValue] = {}
        """What later ops read in place of a result or a view."""
        dying: dict[int, list[SSAValue]] = defaultdict(list)
        steps: dict[Operation, int] = {op: step for step, op in enumerate(placement.steps)}

        def before(op: Operation, new: SignatureOp, like: SSAValue, suffix: str = "") -> SSAValue:
            block.insert_op_before(new, op)
            new.location, new.result.name_hint = op.location, like.name_hint and like.name_hint + suffix
            return new.result

        def destination(op: Operation, result: SSAValue) -> SSAValue:
            if result in placement.writes:
                return placement.writes[result].destination
            if result in placement.overwrites:
                return homes[placement.overwrites[result]]
            allocation, offset = placement.places[result]
            if allocation not in buffers:
                alloc = buffer.AllocOp(fresh=not allocation.in_arena, type=allocation.owner.type)
                buffers[allocation] = before(op, alloc, allocation.owner, "_buffer")
                dying[allocation.last].append(alloc.result)
            if allocation.owner is result:
                return buffers[allocation]
            return before(op, buffer.ViewOp(buffers[allocation], offset=offset, type=result.type), result, "_buffer")

        for op in list(block.ops):
            if op in steps:
                added: list[Operation] = []
                for result in op.results:
                    if self._is_native(op):
                        homes[result] = destination(op, result)
                        # Views of it are about to go, and are rebuilt on its destination.
                        result.replace_all_uses_with(homes[result])
                        added.append(buffer.MaterializeOp(result, homes[result]))
                    elif not isinstance(result.type, ScalarType):
                        dying[placement.places[result][0].last].append(result)
                added += map(buffer.DeallocOp, dying.pop(steps[op], ()))
                for new in added:
                    new.location = op.location
                block.insert_ops_after(added, op)
            elif isinstance(op, fx.WriteOp):
                op.result.replace_all_uses_with(op.destination)
                block.erase_op(op)
            elif isinstance(op, fx.ViewOp):
                root, offset = placement.views[op.result]
                # One that only other views use would be dead, since each is rebuilt on the root.
                if any(use.operation in steps or not isinstance(use.operation, fx.ViewOp) for use in op.result.uses):
                    view = buffer.ViewOp(homes.get(root, root), offset=offset, type=op.type)
                    homes[op.result] = before(op, view, op.result)
                    op.result.replace_all_uses_with(view.result)
                block.erase_op(op, safe_erase=False)


def _sink_sources(effects: Effects) -> None:
    """Puts a kernel that works only for a write just before it, where it may take the write's place."""
    for write in [op for op in effects.block.ops if isinstance(op, fx.WriteOp) and op.source.has_one_use()]:
        if isinstance(op := write.source.owner, kernel.LaunchOp) and len(op.results) == 1 and effects.is_pure(op):
            op.detach()
            effects.block.insert_op_before(op, write)


def _mark(function: func.FuncOp, effects: Effects) -> None:
    function.attributes[buffer.EXPLICIT] = UnitAttr()
    written = [effects.is_written(arg) for arg in function.args]
    if any(written):
        rows = [dict(row.data) for row in function.arg_attrs or ()]
        rows += [{}] * (len(written) - len(rows))
        marks = ({buffer.WRITTEN: UnitAttr()} if is_written else {} for is_written in written)
        function.arg_attrs = ArrayAttr(DictionaryAttr(row | mark) for row, mark in zip(rows, marks, strict=False))
