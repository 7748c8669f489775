from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import (
    MAIN,
    PREPARE,
    Hints,
    functions,
    hints,
    inline_body,
    is_prepare_call,
    make_function,
)
from fxdnn.dialects.support.blocks import needed_ops, stamp_phases, used_values
from fxdnn.dialects.support.types import TensorType, size_in_bytes

ALWAYS_KEPT_BYTES = 4 << 20
MAX_GROWTH = 16
"""A larger result is kept between calls only if it is at most this many times the weights that it comes from."""


def _needs_autocast(op: Operation) -> bool:
    return any(isinstance(inner, fx.AutocastOp) and inner.uncast_operands() for inner in op.walk())


def _constant_ops(effects: Effects, sizes: Hints) -> dict[Operation, bool]:
    """The ops that `@prepare` can run, and for each whether it may also return that op's results."""
    # How many bytes of weights a value comes from. Its own size caps that, lest each shared operand count twice.
    origin: dict[SSAValue, int] = {
        arg: size_in_bytes(arg.type, sizes) for arg in effects.block.args if effects.is_constant(arg)
    }
    found = {}
    for op in effects.block.ops:
        constant = op.results and all(map(effects.is_constant, op.results))
        if constant and all(value in origin for value in op.operands) and not _needs_autocast(op):
            weights = sum(origin[value] for value in set(op.operands))
            nbytes = {result: size_in_bytes(result.type, sizes) for result in op.results}
            origin.update({result: min(weights, size) for result, size in nbytes.items()})
            found[op] = (
                not effects.of(op).aliases
                and all(isinstance(r.type, TensorType) and not effects.is_pinned(r) for r in op.results)
                and sum(nbytes.values()) <= max(ALWAYS_KEPT_BYTES, MAX_GROWTH * weights)
            )
    return found


def _outline(main: func.FuncOp, results: Sequence[SSAValue], sizes: Hints) -> None:
    """Computes `results` in a new `@prepare`, and makes `@main` use that."""
    # Large results have large temporaries, so they come first, while little else is kept.
    ops = needed_ops(sorted(results, key=lambda value: -max(size_in_bytes(value.type, sizes), ALWAYS_KEPT_BYTES)))
    operands = {value for op in ops for value in op.operands}
    weights = [arg for arg in main.args if arg in operands]
    body = Block(arg_types=[weight.type for weight in weights])
    mapping: dict[SSAValue, SSAValue] = dict(zip(weights, body.args, strict=True))
    body.add_ops([op.clone(mapping) for op in ops])
    stamp_phases(body)
    Rewriter.insert_op(make_function(PREPARE, body, [mapping[value] for value in results]), InsertPoint.before(main))
    call = func.CallOp(PREPARE, weights, [value.type for value in results])
    Rewriter.insert_op(call, InsertPoint.at_start(main.body.block))
    for old, new in zip((*weights, *results), (*body.args, *call.results), strict=True):
        new.name_hint = old.name_hint
    for old, new in zip(results, call.results, strict=True):
        old.replace_all_uses_with(new)


@dataclass(frozen=True)
class Hoist(ModulePass):
    """Moves the work of `@main` that depends on weights alone into `@prepare`, merging it with any already there.

    `@prepare` returns only new tensors. A view, a tensor that is returned, exposed or written, and a large tensor
    made from small weights are still computed in `@main`, from prepared operands.
    """

    name = "fx-hoist"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        table = functions(op)
        if MAIN not in table:
            return
        if PREPARE in table:
            for call in list(filter(is_prepare_call, op.walk())):
                inline_body(call, table[PREPARE].body.block)
            Rewriter.erase_op(table[PREPARE])
        block = table[MAIN].body.block
        constant = _constant_ops(Effects(block), hints(op))
        used: set[SSAValue] = set()
        leaving: dict[Operation, None] = {}
        for inner in reversed(block.ops):
            if inner in constant and (constant[inner] or used.isdisjoint(inner.results)):
                leaving[inner] = None
            else:
                used.update(used_values(inner))
        needed = (value for inner in block.ops if inner not in leaving for value in used_values(inner))
        if results := [value for value in dict.fromkeys(needed) if value.owner in leaving]:
            _outline(table[MAIN], results, hints(op))
        for inner in leaving:
            block.erase_op(inner)
        stamp_phases(block)
