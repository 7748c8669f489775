"""The reference interpreter: runs fx op by op on PyTorch's kernels, holding each value to its type."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from fxdnn.dialects import buffer, fx, kernel
from fxdnn.dialects.effects import is_return
from fxdnn.dialects.functions import MAIN, callee_name, functions
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.errors import FxdnnError, at
from fxdnn.dialects.support.literals import FunctionRef, Term
from fxdnn.dialects.support.sizes import Expr, evaluate
from fxdnn.dialects.support.types import ScalarType, TensorType
from fxdnn.runtime.arguments import Signature
from fxdnn.runtime.jit.kernels import run_once
from fxdnn.runtime.reference import (
    packed_convolutions,  # noqa: F401  (they register how their ops run)
    quantized,  # noqa: F401  (they register how their ops run)
    recurrent,  # noqa: F401  (they register how their ops run)
    weight_only,  # noqa: F401  (they register how their ops run)
)
from fxdnn.runtime.reference.eager import expected_result, flat_results, kernel_for
from fxdnn.runtime.tensors import TORCH_DTYPES, bind_symbols, empty, mismatch, python_object, restride


def resolve(argument: Any, leaf: Callable[[Any], Any]) -> Any:
    """An op's argument as PyTorch takes it. `leaf` gives the SSA values, symbolic sizes and functions."""
    if isinstance(argument, tuple):
        return [resolve(item, leaf) for item in argument]
    if isinstance(argument, Term):
        return python_object(argument, tuple(resolve(argument.args, leaf)))
    return leaf(argument) if isinstance(argument, SSAValue | Expr | FunctionRef) else argument


def checked_results(op: Operation, results: Sequence[Any], symbols: dict[str, Any]) -> list[Any]:
    """Binds the op's symbols from its results, and holds those to their types."""
    if len(results) != len(op.results):
        raise FxdnnError(f"{op.name}{at(op.location)} gave {len(results)} results, not {len(op.results)}")
    if isinstance(op, fx.CallOp) and op.binds:
        for symbol in op.binds:
            symbols.pop(symbol, None)
        for result, value in zip(op.results, results, strict=True):
            bind_symbols(result.type, value, symbols)
    conformed = []
    for result, value in zip(op.results, results, strict=True):
        if isinstance(result.type, TensorType):
            if not result.type.symbols <= symbols.keys():
                shown = f"has shape {list(value.shape)}, but PyTorch predicted {result.type.text}"
                raise FxdnnError(f"the result of {op.name}{at(op.location)} {shown}")
            expected = result.type.bound(symbols)
            if problem := mismatch(value, expected):
                raise FxdnnError(f"the result of {op.name}{at(op.location)} {problem}")
            value = restride(value, expected)
        elif isinstance(result.type, ScalarType) and value != evaluate(result.type.data, symbols) and value == value:
            raise FxdnnError(f"{op.name}{at(op.location)} gave {value}, but the program assumes {result.type.data}")
        conformed.append(value)
    return conformed


def measured(function: str, results: Sequence[Any]) -> int:
    """The size that the function of an `fx.measure` gave."""
    match results:
        case [torch.Tensor(dtype=torch.int64) as count] if count.numel() == 1 and (size := int(count)) >= 0:
            return size
    raise FxdnnError(f"@{function} must return a size, as a tensor with one i64")


class Interpreter:
    def __init__(self, module: ModuleOp) -> None:
        self._module = module
        self._functions = functions(module)
        self._autocast: list[str | None] = []

    def call(self, name: str, args: Sequence[Any], symbols: dict[str, Any] | None = None) -> list[Any]:
        if name not in self._functions:
            raise FxdnnError(f"the module has no function @{name}")
        signature = Signature(self._functions[name], self._module)
        bindings = signature.bind(args, symbols or {})
        if buffer.is_bufferized(self._functions[name]):
            buffer.MemoryPlan(self._functions[name]).check_sizes(bindings)
        with signature.conformed(args, bindings) as conformed:
            return self._run_block(self._functions[name].body.block, conformed, {}, bindings)

    def _run_block(
        self, block: Block, args: Sequence[Any], values: dict[SSAValue, Any], symbols: dict[str, Any]
    ) -> list[Any]:
        values.update(zip(block.args, args, strict=True))
        results: list[Any] = []
        for op in block.ops:
            if any(operand not in values for operand in op.operands):
                raise FxdnnError(f"{op.name} uses a value before its definition; run fx-order first")
            if is_return(op):
                results = [values[operand] for operand in op.operands]
            else:
                values.update(zip(op.results, self._run_op(op, values, symbols), strict=True))
        return results

    def _run_op(self, op: Operation, values: dict[SSAValue, Any], symbols: dict[str, Any]) -> list[Any]:
        operands = [values[operand] for operand in op.operands]
        match op:
            case func.CallOp():
                return self._run_block(self._functions[callee_name(op)].body.block, operands, {}, symbols)
            case fx.MeasureOp():
                symbols[op.binds[0]] = size = measured(op.function.name, self.call(op.function.name, operands))
                return [size]
            case fx.FusedOp():
                return self._run_block(op.body.block, operands, {}, symbols)
            case kernel.LaunchOp():
                return self._launch(op, operands, symbols)
            case fx.GraphOp():
                return self._run_block(op.body.block, (), values, symbols)
            case fx.AutocastEnterOp():
                self._autocast.append(op.dtype)
            case fx.AutocastExitOp():
                del self._autocast[-1:]
            case fx.GradModeOp():
                pass  # A module is one direction of a computation, and records no gradients itself.
            case buffer.AllocOp():
                return [empty(op.type.bound(symbols))]
            case buffer.ViewOp():
                type, start = op.type.bound(symbols), operands[0].storage_offset() + evaluate(op.offset, symbols)
                return [operands[0].as_strided(type.shape, type.strides, 0 if 0 in type.shape else start)]
            case buffer.MaterializeOp():
                operands[1].copy_(operands[0])
            case buffer.DeallocOp():
                del values[op.x]
            case SignatureOp():
                return checked_results(op, flat_results(self._compute(op, values, symbols)), symbols)
            case _:
                raise FxdnnError(f"the interpreter cannot run {op.name}{at(op.location)}")
        return []

    def _launch(self, op: kernel.LaunchOp, operands: list[Any], symbols: dict[str, Any]) -> list[Any]:
        definition = op.definition
        if not isinstance(definition, kernel.ReadableOp):
            return run_once(op, operands, symbols)
        results = self._run_block(definition.body.block, operands, {}, symbols)
        return [
            empty(type.bound(symbols)).copy_(value) for type, value in zip(definition.outputs, results, strict=True)
        ]

    def _compute(self, op: SignatureOp, values: dict[SSAValue, Any], symbols: dict[str, Any]) -> Any:
        def leaf(item: Any) -> Any:
            if isinstance(item, FunctionRef):
                return lambda *args: tuple(self.call(item.name, args, symbols))
            return values[item] if isinstance(item, SSAValue) else item.evaluate(symbols)

        arguments = {name: resolve(value, leaf) for name, value in op.arguments.items()}
        out = expected_result(op, symbols)
        if isinstance(op, fx.AutocastOp) and op.uncast_operands():
            scope = self._autocast[-1] if self._autocast else None
            if scope != op.type.dtype:
                raise FxdnnError(f"{op.name}{at(op.location)} mixes dtypes outside an autocast to {op.type.dtype}")
            with torch.autocast("cpu", TORCH_DTYPES[scope]):
                return kernel_for(op)(out=out, **arguments)
        return kernel_for(op)(out=out, **arguments)


def interpret(module: ModuleOp, *args: Any, function: str = MAIN) -> list[Any]:
    """Runs a function of an fx module on its arguments, weights included, and returns its results."""
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        return Interpreter(module).call(function, args)
