"""Arguments for a function of a module: made up from a seed, or copied so that a run leaves them alone."""

from __future__ import annotations

import copy
import math
from collections.abc import Container, Mapping, Sequence
from typing import Any

import torch
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.functions import WEIGHT, argument_attribute, argument_names, functions, hints
from fxdnn.dialects.support.errors import FxdnnError, suggestion
from fxdnn.dialects.support.sizes import Bindings, evaluate
from fxdnn.dialects.support.types import ScalarType, TensorType, size_in_bytes
from fxdnn.runtime.tensors import TORCH_DTYPES, bind_symbols, empty
from fxdnn.support.memory import require_memory


def function_named(module: ModuleOp, name: str) -> func.FuncOp:
    table = functions(module)
    if name not in table:
        raise FxdnnError(f"the module has no function @{name}{suggestion(name, table)}")
    return table[name]


def _must_be_positive(argument: SSAValue, name: str) -> bool:
    users = (use.operation for use in argument.uses)
    return name.endswith("running_var") or any(
        (isinstance(op, fx.PointwiseOp) and op.function.positive)
        or (isinstance(op, fx.BatchNormOp) and op.variance is argument)
        for op in users
    )


def seeded_tensor(type: TensorType, generator: torch.Generator) -> torch.Tensor:
    """Floats are standard normal. All others are 0 or 1, so that they can serve as indices and masks."""
    require_memory(size_in_bytes(type, {}), type.text)
    value, dtype = empty(type), TORCH_DTYPES[type.dtype]
    memory = torch.empty(0, dtype=dtype).set_(value.untyped_storage())
    numbers = torch.randn(memory.shape, generator=generator)
    memory.copy_(numbers if dtype.is_floating_point or dtype.is_complex else numbers > 0)
    return value


def _require_room(module: ModuleOp, sizes: Bindings) -> None:
    for op in module.walk():
        for type in op.result_types:
            if isinstance(type, TensorType):
                require_memory(size_in_bytes(type.dense(), sizes), type.text)


def complete_arguments(
    module: ModuleOp, name: str, given: Mapping[int, Any], sizes: Mapping[str, int], seed: int = 0
) -> list[Any]:
    """The function's arguments: those `given` by position, and seeded ones at `sizes` or else at the typical sizes.

    Weights are scaled so that values keep their magnitude through many layers, and variances are positive.
    """
    function, bindings = function_named(module, name), dict(sizes)
    for index, value in given.items():
        bind_symbols(function.args[index].type, value, bindings)
    symbols = hints(module)
    symbols.update(bindings)
    _require_room(module, symbols)
    require_memory(sum(size_in_bytes(arg.type, symbols) for arg in function.args), "the arguments")
    generator, weights = torch.Generator().manual_seed(seed), argument_attribute(function, WEIGHT)
    values = []
    for argument, label in zip(function.args, argument_names(function), strict=True):
        type = argument.type
        if argument.index in given:
            values.append(given[argument.index])
        elif isinstance(type, ScalarType):
            values.append(evaluate(type.data, symbols))
        elif isinstance(type, TensorType):
            values.append(value := seeded_tensor(type.bound(symbols), generator))
            memory = torch.empty(0, dtype=value.dtype).set_(value.untyped_storage())
            if value.is_floating_point() and _must_be_positive(argument, label):
                memory.abs_().add_(0.5)
            elif value.is_floating_point() and argument.index in weights:
                memory.div_(math.sqrt(max(math.prod(value.shape[1:]), 1)))
        else:
            raise FxdnnError(f"argument '{label}' has the type {type}, for which no value can be made up")
    return values


def copies(arguments: Sequence[Any], only: Container[int] | None = None) -> list[Any]:
    """Copies that have the same strides and overlap in the same way. With `only`, the other positions are shared."""
    chosen = {
        index: value.detach()
        for index, value in enumerate(arguments)
        if isinstance(value, torch.Tensor) and (only is None or index in only)
    }
    copied = copy.deepcopy(chosen)
    return [copied.get(index, value) for index, value in enumerate(arguments)]
