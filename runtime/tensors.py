"""Between the IR's types and literals and PyTorch's tensors and objects."""

import ctypes
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import torch
from xdsl.ir import Attribute

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.literals import Term
from fxdnn.dialects.support.sizes import Bindings, Expr, Size, solve
from fxdnn.dialects.support.types import DTYPES, ScalarType, TensorType
from fxdnn.runtime.torch_internals import is_subclass

TORCH_DTYPES: dict[str, torch.dtype] = {
    name: getattr(torch, info.torch_name) for name, info in DTYPES.items() if hasattr(torch, info.torch_name)
}
DTYPE_NAMES: dict[torch.dtype | None, str] = {dtype: name for name, dtype in TORCH_DTYPES.items()}


def tensor_at(address: int, type: Any) -> torch.Tensor:
    memory = (ctypes.c_char * type.nbytes).from_address(address)
    return torch.frombuffer(memory, dtype=TORCH_DTYPES[type.dtype]).as_strided(type.shape, type.strides)


def operator_named(name: str) -> Any:
    return reduce(getattr, name.split("."), torch.ops)


_CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    "device": torch.device,
    "dict": dict,
    "op": operator_named,
    "tuple": lambda *items: items,
}


def evaluate_all(sizes: Iterable[Size], bindings: Bindings) -> tuple[int, ...]:
    """Far cheaper than binding a type, which matters where each call has a new shape."""
    return tuple([size.evaluate(bindings) if isinstance(size, Expr) else size for size in sizes])


def type_of(tensor: torch.Tensor) -> TensorType:
    return TensorType.of(DTYPE_NAMES[tensor.dtype], tensor.shape, tensor.stride())


def empty(type: TensorType) -> torch.Tensor:
    """Uninitialized memory for a type without symbols. A packed tensor is held as bytes."""
    if type.packing:
        return torch.empty(type.nbytes, dtype=torch.uint8, device="cpu")  # type: ignore[arg-type]
    return torch.empty_strided(type.shape, type.strides, dtype=TORCH_DTYPES[type.dtype], device="cpu")  # type: ignore[arg-type]


def restride(tensor: torch.Tensor, type: TensorType) -> torch.Tensor:
    """The tensor if it is laid out as the type says, else a copy that is. Shape and dtype must agree already."""
    if tensor.stride() == type.strides or type_of(tensor) == type:
        return tensor
    result = empty(type)
    distinct = tuple(slice(0, 1) if stride == 0 else slice(None) for stride in type.strides)
    result[distinct].copy_(tensor[distinct])
    return result


def mismatch(value: Any, type: TensorType, bindings: Bindings | None = None) -> str | None:
    """How a value differs from a type, strides aside. `bindings` has the type's symbols, if it has any."""
    if not isinstance(value, torch.Tensor):
        return f"is of type {value.__class__.__name__}, not a tensor"
    if not value.is_cpu:
        return f"is on the device '{value.device}', but fxdnn runs on the CPU"
    if value.layout != torch.strided or value.is_nested or value.is_neg() or value.is_conj():
        return "is sparse, nested, or a lazy negation or conjugate, but the program takes a plain tensor"
    if is_subclass(value):
        return f"is a {value.__class__.__name__}, but the program takes a plain tensor"
    if type.packing:
        packed = torch.uint8, evaluate_all([type.nbytes], bindings or {})
        return None if (value.dtype, value.shape) == packed else "is not packed"
    if value.dtype != TORCH_DTYPES[type.dtype]:
        return f"has dtype {value.dtype}, expected {TORCH_DTYPES[type.dtype]}"
    if value.shape != (shape := evaluate_all(type.shape, bindings or {})):
        return f"has shape {list(value.shape)}, expected {list(shape)}"
    return None


def bind_symbols(type: Attribute, value: Any, bindings: dict[str, Any]) -> None:
    """Reads the unknown symbols of a type from a value."""
    if isinstance(type, ScalarType):
        solve(type.data, value, bindings)
    elif isinstance(type, TensorType) and isinstance(value, torch.Tensor) and value.dim() == type.rank:
        strides = value.stride() if value.layout == torch.strided else ()
        # The stride of a size-1 axis means nothing, so it is asked last.
        axes = sorted(range(len(strides)), key=lambda axis: type.shape[axis] == 1)
        steps = [(type.strides[axis], strides[axis]) for axis in axes if axis < len(type.strides)]
        for size, actual in (*zip(type.shape, value.shape, strict=True), *steps):
            if isinstance(size, Expr):
                solve(size, actual, bindings)


def python_object(term: Term, args: tuple[Any, ...] = ()) -> Any:
    """What `f32`, `channels_last` or `device("cpu")` stand for."""
    if term.name in _CONSTRUCTORS:
        return _CONSTRUCTORS[term.name](*args)
    found = TORCH_DTYPES.get(term.name) or vars(torch).get(term.name)
    if args or not isinstance(found, torch.dtype | torch.layout | torch.memory_format | torch.qscheme):
        raise FxdnnError(f"'{term.name}' is not a dtype, layout, memory format or device")
    return found
