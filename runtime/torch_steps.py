"""The steps of a plan that run on PyTorch's kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.base import SignatureOp
from fxdnn.dialects.effects import is_return
from fxdnn.dialects.literals import FunctionRef, Term, leaves
from fxdnn.dialects.sizes import Bindings, Expr
from fxdnn.dialects.types import TensorType
from fxdnn.runtime.eager import expected_result, flat_results, kernel_for, resolve_target, with_casts
from fxdnn.runtime.interpreter import checked_results, resolve
from fxdnn.runtime.schedule import depends_on_data
from fxdnn.runtime.tensors import TORCH_DTYPES, python_object

Registers = list[Any]
"""The tensors of one call, by buffer. The last entry holds the symbols."""
Step = Callable[[Registers], None]
Getter = Callable[[Registers], Any]
SYMBOLS = -1


def _takes_any_strides(user: Operation) -> bool:
    return "as_strided" not in user.target if isinstance(user, fx.CallOp) else is_return(user)


class TorchSteps:
    def __init__(
        self, symbols: Bindings, getter: Callable[[SSAValue], Getter], subprogram: Callable[[str], Callable[..., Any]]
    ) -> None:
        self._symbols, self._getter, self._subprogram = symbols, getter, subprogram

    def _argument(self, argument: Any, late: bool) -> Getter:
        """Everything that does not change between calls is resolved now."""
        varying = SSAValue | FunctionRef | Expr if late else SSAValue | FunctionRef
        if not any(isinstance(leaf, varying) for leaf in leaves(argument)):
            fixed = resolve(argument, lambda size: size.evaluate(self._symbols))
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
            out = None if late else expected_result(op, self._symbols)
            named["out"] = (
                (lambda registers: expected_result(op, registers[SYMBOLS])) if late else lambda registers: out
            )
        if not named:
            return lambda registers: function(*[item(registers) for item in positional])
        return lambda registers: function(
            *[item(registers) for item in positional], **{name: item(registers) for name, item in named.items()}
        )

    def _counting_writes(self, op: fx.CallOp, invoke: Getter) -> Getter:
        """Some ops, such as fused optimizers, write without a new version, and stale weights would go unseen."""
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
        # Where only PyTorch and the caller see a result, its real strides are eager's, whatever was predicted.
        users = (use.operation for result in op.results for use in result.uses)
        trusted = isinstance(op, fx.CallOp) and all(map(_takes_any_strides, users))
        tensors = all(isinstance(type, TensorType) for type in op.result_types)

        def general(registers: Registers) -> None:
            results = flat_results(invoke(registers))
            if late or not (trusted and tensors) or len(results) != len(destinations):
                results = checked_results(op, results, registers[SYMBOLS])
            for destination, result in zip(destinations, results, strict=True):
                registers[destination] = result

        if late or trusted or not tensors or len(destinations) != 1:
            return general
        (destination,), expected = destinations, op.type.bound(self._symbols)
        layout = (expected.shape, expected.strides, TORCH_DTYPES[expected.dtype])

        def one_tensor(registers: Registers) -> None:
            result = invoke(registers)
            if result.__class__ is not torch.Tensor or (result.shape, result.stride(), result.dtype) != layout:
                (result,) = checked_results(op, flat_results(result), registers[SYMBOLS])
            registers[destination] = result

        return one_tensor
