"""Makes one list of a function's ops, so that no call or group stands between a value and its buffer."""

from collections.abc import Mapping

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from fxdnn.dialects import buffer, fx
from fxdnn.dialects.effects import Callees, Effects
from fxdnn.dialects.functions import (
    WEIGHT,
    argument_attribute,
    callee_name,
    inline_body,
    inline_calls,
    is_prepare_call,
    returned,
)
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.types import symbols_of


def flatten(function: func.FuncOp, module: ModuleOp, table: Mapping[str, func.FuncOp]) -> None:
    """Inlines all calls and groups, but for parallel groups and a call of `@prepare` whose results can be kept."""
    block = function.body.block
    inline_calls(block, table)
    for op in [op for op in block.ops if isinstance(op, fx.GraphOp)]:
        if not isinstance(op.body.block.last_op, fx.ReturnOp):
            raise FxdnnError("an fx.graph is not sorted; run fx-order first")
        inline_body(op, op.body.block)
    inline_calls(block, table)
    calls = [op for op in block.ops if isinstance(op, func.CallOp) and is_prepare_call(op)]
    if calls and not (len(calls) == 1 and _can_be_kept(calls[0], function, Callees(module))):
        inline_calls(block, table, keep_prepare=False)
    for group in [op for op in block.ops if isinstance(op, fx.FusedOp) and op.kind != "parallel"]:
        inline_body(group, group.body.block)
    if any(isinstance(op, buffer.BufferOp) for op in block.ops):
        name = function.sym_name.data
        raise FxdnnError(f"@{name} has or calls buffer ops, but is not marked {buffer.EXPLICIT}; bufferize it whole")


def _can_be_kept(call: func.CallOp, function: func.FuncOp, callees: Callees) -> bool:
    marked = argument_attribute(function, WEIGHT)
    effects, body = Effects(function.body.block, callees), callees.analysis(callee_name(call))
    return (
        body is not None
        and {arg for arg in function.args if arg.index in marked}.issuperset(call.operands)
        and effects.is_pure(call)
        and not any(map(effects.is_pinned, call.results))
        and all(map(body.is_local, returned(body.block)))
        and not any(map(symbols_of, call.result_types))
    )
