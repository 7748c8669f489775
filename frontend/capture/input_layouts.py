"""Whether a trace is right for an input with other strides than its example's.

Export drops each `contiguous()` that the example does not need. The input then stands where eager, given other
strides, has a copy, and that shows if it is written or returned.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import returned
from fxdnn.dialects.support.strides import dense_strides, reshaped_strides
from fxdnn.dialects.support.types import TensorType, tensor

WRITES, RETURNS = "writes to it or to a copy of it", "returns or restrides a view of it"


def where_strides_show(main: func.FuncOp) -> dict[int, str]:
    """`WRITES` or `RETURNS`, by position, for the arguments where it matters whether eager would have copied them."""
    block = main.body.block
    effects = Effects(block, distinct=True)
    restrided = (op.operands[0] for op in block.ops if isinstance(op, fx.CallOp) and "as_strided" in op.target)
    seen = set(map(effects.memory, (*returned(block), *restrided)))
    # The other way round: the example needed this copy, and other strides may not.
    copies = (op for op in block.ops if isinstance(op, fx.CopyOp) and effects.is_written(op.result))
    copied = {effects.memory(op.x) for op in copies if _only_rearranges(op)}
    written = (arg for arg in block.args if effects.is_written(arg) or effects.memory(arg) in copied)
    return {arg.index: WRITES for arg in written} | {a.index: RETURNS for a in block.args if effects.memory(a) in seen}


def writes_depend_on_strides(main: func.FuncOp, inputs: Iterable[SSAValue]) -> bool:
    """Whether a write reaches an intermediate tensor that is read later, or does not, as the inputs' strides decide.

    That is so across a `reshape` or a `contiguous()`, which copy only where they must.
    """
    block = main.body.block
    effects, ops, swayed = Effects(block, distinct=True), list(block.ops), set(inputs)
    for place, op in enumerate(ops):
        if swayed.isdisjoint(op.operands):
            continue
        swayed.update(op.results)
        is_optional = (isinstance(op, fx.CopyOp) and _only_rearranges(op)) or _joins_axes(op)
        if is_optional and effects.is_local(op.operands[0]) and _is_written_across(effects, op, ops[place + 1 :]):
            return True
    return False


def _joins_axes(op: Operation) -> bool:
    if not isinstance(op, fx.ReshapeOp):
        return False
    shape = tensor(op.x).shape
    with_gaps = dense_strides([size + 1 for size in shape])
    return reshaped_strides(shape, with_gaps, op.type.shape) is None


def _is_written_across(effects: Effects, op: Operation, later: Sequence[Operation]) -> bool:
    """Whether the op's result or its source is written, and the other one read afterwards."""
    memories = set(map(effects.memory, (op.operands[0], op.results[0])))
    if not (effects.is_written(op.operands[0]) or effects.is_written(op.results[0])):
        return False
    from_result, written = set[SSAValue](op.results), set[bool]()
    for user in later:
        own = effects.of(user)
        from_result.update(result for result, source in own.aliases if source in from_result)
        read = (value for value in effects.reads(user) if effects.memory(value) in memories)
        if any((value not in from_result) in written for value in read):
            return True
        written.update(value in from_result for value in own.writes if effects.memory(value) in memories)
    return False


def _only_rearranges(op: fx.CopyOp) -> bool:
    source = op.x.type
    return isinstance(source, TensorType) and source.dtype == op.type.dtype and source != op.type
