"""What runs in place of a primitive with `keep_nan` whose check has failed."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from xdsl.ir import Block, SSAValue

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.onednn.algorithms import POST_OPS
from fxdnn.dialects.pointwise import FUNCTIONS
from fxdnn.dialects.support.base import SignatureOp, rebuilt
from fxdnn.dialects.support.literals import Term
from fxdnn.dialects.support.types import TensorType
from fxdnn.runtime.executor.commands import CommandList, Kind
from fxdnn.runtime.native import Site
from fxdnn.runtime.reference.eager import KERNELS, meaning
from fxdnn.runtime.tensors import empty, tensor_at

_ALGORITHMS = {name: each.formula or meaning(FUNCTIONS[each.function]) for name, each in POST_OPS.items()}


class ExactPath:
    """oneDNN still multiplies, and PyTorch's kernels do the rest."""

    def __init__(self, op: SignatureOp, site: Site, repacked: Mapping[int, TensorType]) -> None:
        self._members: Sequence[Any] = [op]
        self._values: Sequence[SSAValue] = (*op.operands, *op.results)
        if isinstance(op, fx.FusedOp):
            self._members, self._values = op.members, (*op.body.block.args, *op.yielded)
        self._types = {value: repacked.get(slot) or site.type(value) for slot, value in enumerate(self._values)}
        products = (member for member in self._members if isinstance(member, onednn.PostOpsOp))
        self._products = {product: self._commands(product, site) for product in products}

    def _commands(self, op: onednn.PostOpsOp, site: Site) -> CommandList:
        """That of the product alone, if it is one that keeps NaN."""
        stand_ins = Block(arg_types=[self._types[value] for value in op.operands]).args
        twin = rebuilt(op, stand_ins, [self._types[op.result]])
        if op.keep_nan:
            twin = twin.changed(post_ops=(), keep_nan=False)
        twin.location = op.location
        return CommandList(Kind(twin, frozenset(), frozenset()), site)

    def run(self, slots: Sequence[int]) -> None:
        addresses = dict(zip(self._values, slots, strict=False))

        def at(value: SSAValue) -> torch.Tensor:
            return tensor_at(addresses[value], self._types[value])

        def applied(terms: Sequence[Term], x: torch.Tensor) -> torch.Tensor:
            for term in terms:
                x = _ALGORITHMS[term.name](x, *(at(arg) if isinstance(arg, SSAValue) else arg for arg in term.args))
            return x

        for op in self._members:
            if isinstance(op, onednn.PoolingOp):
                result = KERNELS[fx.PoolOp](op)(at(op.x), self._types[op.result])
            elif isinstance(op, onednn.SoftmaxOp):
                result = (torch.log_softmax if op.log else torch.softmax)(at(op.x), op.axis)
            elif isinstance(op, onednn.EltwiseOp):
                result = applied([op.algorithm], at(op.x).float())
            else:
                # Not in the result's memory, which may hold the operand of a sum.
                result, commands = empty(self._types[op.result]), self._products[op]
                scratch = empty(TensorType.of("ui8", (commands.temporary_bytes,)))
                operands = [addresses[op.operands[stand_in.index]] for stand_in in commands.op.operands]  # type: ignore[attr-defined]
                commands.run([*operands, result.data_ptr(), scratch.data_ptr()])
                if op.keep_nan:
                    result = applied(op.post_ops, result.float())
            at(op.result).copy_(result)
