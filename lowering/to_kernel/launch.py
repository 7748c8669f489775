"""Lowers loop groups, and copies that oneDNN cannot make, to launches of kernels."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from fxdnn.dialects import fx, kernel
from fxdnn.dialects.kernel.schedules import Schedule, ScheduleAttr
from fxdnn.dialects.kernel.spaces import common_space, obstacle
from fxdnn.dialects.support.base import SignatureOp, rebuilt
from fxdnn.dialects.support.literals import FunctionRef
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.lowering.context import COPIERS, Lowering, is_plannable, lowers
from fxdnn.lowering.tails import ready_tail
from fxdnn.passes.engine.rules import Decline

_OPS_IN_NAME = 4


def _name(body: Block, results: Sequence[TensorType], prologue: int, schedule: Schedule) -> str:
    """Says what the kernel does, and ends with a digest of all of it, so that equal kernels have one name."""
    numbers: dict[SSAValue, int] = {arg: arg.index for arg in body.args}
    rows: list[object] = [[tensor(arg).text for arg in body.args], [type.text for type in results], *schedule.items()]
    for op in body.ops:
        assert isinstance(op, SignatureOp)
        rows.append((op.name, op.bound.data, [numbers[v] for v in op.operands], [tensor(v).text for v in op.results]))
        rows += map(str, op.attributes.items())
        numbers.update(dict.fromkeys(op.results, len(numbers)))
    words = list(dict.fromkeys(op.name.partition(".")[2] for op in list(body.ops)[prologue:] if op.results))
    return "_".join([*words[-_OPS_IN_NAME:], hashlib.sha256(repr(rows).encode()).hexdigest()[:12]])


def define(
    module: ModuleOp,
    kind: type[kernel.ReadableOp],
    body: Block,
    results: Sequence[TensorType],
    origin: Operation,
    schedule: Schedule | None = None,
) -> FunctionRef:
    """The name of the kernel with this body, which is added to the module if it is new."""
    name = _name(body, results, kind.PROLOGUE, schedule or {})
    if kernel.find_definition(module, name) is None:
        definition = kind(name, Region(body), results)
        definition.location, definition.schedule = origin.location, ScheduleAttr.of(schedule) if schedule else None
        module.body.block.add_op(definition)
    return FunctionRef(name)


def kernel_body(group: fx.FusedOp, operands: Sequence[SSAValue]) -> Block:
    """The group's ops on arguments of the physical operands' types."""
    body = Block(arg_types=[operand.type for operand in operands])
    mapping: dict[SSAValue, SSAValue] = dict(zip(group.body.block.args, body.args, strict=True))
    for member in group.members:
        op = rebuilt(member, [mapping[value] for value in member.operands], [tensor(member.results[0]).dense()])
        op.location = member.location
        body.add_op(op)
        mapping[member.results[0]] = op.results[0]
    body.add_op(kernel.YieldOp([mapping[value] for value in group.yielded]))
    return body


def launch(
    module: ModuleOp, group: fx.FusedOp, operands: Sequence[SSAValue], results: Sequence[TensorType]
) -> kernel.LaunchOp:
    """A launch, in no block yet, of a loop group on physical operands. It defines the kernel if that is new."""
    name = define(module, kernel.LoopOp, kernel_body(group, operands), results, group)
    call = kernel.LaunchOp(name, operands, type=results)
    # Only a lookup can fail, so that is the place for the message to name.
    call.location = next((op for op in group.members if isinstance(op, fx.EmbeddingOp)), group).location
    return call


def natural_layout(result: TensorType, operands: Sequence[TensorType]) -> TensorType:
    """The result with its axes in the order of most of the operands that have all of them."""
    wanted = [axis for axis, size in enumerate(result.shape) if size != 1]
    full = (type for type in operands if type.rank == result.rank)
    orders = Counter(t.order for t in full if all(t.shape[axis] != 1 and t.strides[axis] != 0 for axis in wanted))
    return result.dense(orders.most_common(1)[0][0] if orders else result.order)


@lowers(fx.FusedOp)
def lower_loop(op: fx.FusedOp, ctx: Lowering) -> Decline | None:
    return _lower_group(op, op.results, ctx) if op.kind == "loop" else Decline("")


def _lower_group(op: fx.FusedOp, values: Sequence[SSAValue], ctx: Lowering) -> Decline | None:
    """`values` are the fx values that the group's results stand for."""
    if not ctx.settings.generated_kernels:
        return Decline("generated kernels are off")
    try:
        common_space(op.members, op.yielded)
    except VerifyException as error:
        return Decline(str(error))
    operands = [ctx.strided(value) for value in op.operands]
    layouts = [tensor(operand) for operand in operands]
    results = [ctx.layout_for(value, natural_layout(tensor(value), layouts)) for value in values]
    if not all(map(is_plannable, (*layouts, *results))):
        return Decline("a tensor is empty, or its strides depend on data")
    call = ctx.emit(launch(ctx.module, op, operands, results))
    for value, physical in zip(values, call.results, strict=True):
        ctx.bind(value, physical)
    return None


def lower_rest_of_tail(op: fx.PointwiseOp, ctx: Lowering) -> bool:
    """Makes one loop of what a primitive has left of its tail, from an op that only kernels take."""
    tail = next((members for members in ctx.tails.values() if op in members), None)
    if tail is None or obstacle(op):
        return False
    ops = [op, *ready_tail(op, tail, ctx, lambda member, _: not obstacle(member))]
    group = fx.fused("loop", ops, ops[-1].results)
    group.location = op.location
    is_lowered = _lower_group(group, ops[-1].results, ctx) is None
    group.drop_all_references()
    ctx.absorbed.update(ops if is_lowered else ())
    return is_lowered


def copy_by_kernel(source: SSAValue, type: TensorType, ctx: Lowering) -> SSAValue | None:
    stand_in = Block(arg_types=[source.type]).args[0]
    copy = fx.CopyOp(stand_in, type=type)
    if not ctx.settings.generated_kernels or 0 in type.strides or tensor(source).packing or obstacle(copy):
        return None
    return launch(ctx.module, fx.fused("loop", [copy], [copy.result]), [source], [type]).result


COPIERS.append(copy_by_kernel)
