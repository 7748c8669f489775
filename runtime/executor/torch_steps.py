"""The steps of a plan that run on PyTorch's kernels."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from xdsl.ir import Block, Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.buffer import DeallocOp, depends_on_data
from fxdnn.dialects.effects import is_return
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.literals import FunctionRef, Term, leaves
from fxdnn.dialects.support.sizes import Expr
from fxdnn.dialects.support.types import TensorType
from fxdnn.runtime.native import Site
from fxdnn.runtime.reference.eager import expected_result, flat_results, kernel_for, resolve_target, with_casts
from fxdnn.runtime.reference.interpreter import checked_results, resolve
from fxdnn.runtime.tensors import TORCH_DTYPES, python_object

Registers = list[Any]
"""The tensors of one call, by buffer. The last two entries are its plan and its symbols."""
Step = Callable[[Registers], None]
Getter = Callable[[Registers], Any]
PLAN, SYMBOLS = -2, -1


def _takes_any_strides(user: Operation) -> bool:
    if isinstance(user, fx.CallOp):
        return "as_strided" not in user.target
    return is_return(user) or isinstance(user, DeallocOp)


def _may_sway_layout(operand: SSAValue) -> bool:
    """PyTorch reads a memory format from the strides of size-1 axes too, and types do not keep those."""
    type = operand.type
    if not isinstance(type, TensorType) or isinstance(operand.owner, Block | fx.CallOp) or 1 not in type.shape:
        return False
    return not type.is_contiguous or (type.rank > 2 and type == type.channels_last())


def _gives_eagers_strides(op: SignatureOp) -> bool:
    """Where only PyTorch and the caller see a result, its real strides are eager's, whatever was predicted."""
    users = (use.operation for result in op.results for use in result.uses)
    is_free = isinstance(op, fx.CallOp) and all(map(_takes_any_strides, users))
    return is_free and not any(map(_may_sway_layout, op.operands))


def _for_each_shape(compute: Callable[[Site], Any]) -> Getter:
    return lambda registers: registers[PLAN].site[compute]


def _expected_result(op: SignatureOp, site: Site) -> Any:
    return site.type(op.result) if isinstance(op.result.type, TensorType) else expected_result(op, site.symbols)


def _expected_layout(type: TensorType) -> Callable[[Site], Any]:
    def layout(site: Site) -> Any:
        bound = type.bound(site.symbols)
        return bound.shape, bound.strides, TORCH_DTYPES[bound.dtype]

    return layout


class TorchSteps:
    def __init__(self, getter: Callable[[SSAValue], Getter], subprogram: Callable[[str], Callable[..., Any]]) -> None:
        self._getter, self._subprogram = getter, subprogram
        self._expected = cache(_expected_layout)

    def _argument(self, argument: Any, late: bool) -> Getter:
        """Everything that does not change between calls is resolved now, or once for each shape."""
        parts = list(leaves(argument))
        varying = SSAValue | FunctionRef | Expr if late else SSAValue | FunctionRef
        if not any(isinstance(leaf, varying) for leaf in parts):
            if any(isinstance(leaf, Expr) for leaf in parts):
                return _for_each_shape(lambda site: resolve(argument, lambda size: size.evaluate(site.symbols)))
            fixed = resolve(argument, lambda leaf: leaf)
            return lambda registers: fixed
        if isinstance(argument, SSAValue):
            return self._getter(argument)
        if isinstance(argument, Expr):
            return lambda registers: argument.evaluate(registers[SYMBOLS])
        if isinstance(argument, FunctionRef):
            run = self._subprogram(argument.name)
            return lambda registers: lambda *args: tuple(run(args, registers[SYMBOLS]))
        items = [self._argument(item, late) for item in (argument.args if isinstance(argument, Term) else argument)]
        if isinstance(argument, Term):
            return lambda registers: python_object(argument, tuple([item(registers) for item in items]))
        return lambda registers: [item(registers) for item in items]

    def _invocation(self, op: SignatureOp, late: bool) -> Getter:
        if isinstance(op, fx.CallOp):
            function, positional = resolve_target(op), [self._argument(item, late) for item in op.args]
            named = {name: self._argument(item, late) for name, item in op.kwargs}
        else:
            function, positional = with_casts(op, kernel_for(op)), []
            named = {name: self._argument(item, late) for name, item in op.arguments.items()}
            named["out"] = (
                (lambda registers: expected_result(op, registers[SYMBOLS]))
                if late
                else _for_each_shape(lambda site: _expected_result(op, site))
            )
        if not named:
            return lambda registers: function(*[item(registers) for item in positional])
        return lambda registers: function(
            *[item(registers) for item in positional], **{name: item(registers) for name, item in named.items()}
        )

    def _counting_writes(self, op: fx.CallOp, invoke: Getter) -> Getter:
        """Some ops, such as fused optimizers, write without a new version, by which a written copy is told."""
        written = [self._getter(op.operands[index]) for index in op.writes]

        def counted(registers: Registers) -> Any:
            results = invoke(registers)
            torch.autograd.graph.increment_version([tensor(registers) for tensor in written])
            return results

        return counted

    def step(self, op: SignatureOp, destinations: list[int]) -> Step:
        late = depends_on_data(op)
        invoke = self._invocation(op, late)
        if isinstance(op, fx.CallOp) and op.writes:
            invoke = self._counting_writes(op, invoke)
        trusted = _gives_eagers_strides(op)
        tensors = all(isinstance(type, TensorType) for type in op.result_types)

        def general(registers: Registers) -> None:
            results = flat_results(invoke(registers))
            if late or not (trusted and tensors) or len(results) != len(destinations):
                results = checked_results(op, results, registers[SYMBOLS])
            for destination, result in zip(destinations, results, strict=True):
                registers[destination] = result

        if late or trusted or not tensors or len(destinations) != 1:
            return general
        (destination,), expected = destinations, self._expected(op.type)

        def one_tensor(registers: Registers) -> None:
            result, layout = invoke(registers), registers[PLAN].site[expected]
            if result.__class__ is not torch.Tensor or (result.shape, result.stride(), result.dtype) != layout:
                (result,) = checked_results(op, flat_results(result), registers[SYMBOLS])
            registers[destination] = result

        return one_tensor
