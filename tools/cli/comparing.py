"""Compares two runs as their caller would: values, dtypes, shapes, strides, and which tensors share memory."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from xdsl.dialects.builtin import ModuleOp

from fxdnn.dialects.support.types import TensorType
from fxdnn.runtime.tensors import TORCH_DTYPES

TOLERANCES = {torch.float64: 1e-9, torch.float32: 1e-4, torch.float16: 5e-3, torch.bfloat16: 4e-2}
"""The relative error that rounding explains in a whole program. The tests take their bounds from here too."""


def default_tolerance(module: ModuleOp) -> float:
    """The relative error that rounding explains, in the least precise dtype that the module computes."""
    types = (type for op in module.walk() for type in op.result_types if isinstance(type, TensorType))
    dtypes = (TORCH_DTYPES[name] for name in {type.dtype for type in types} & TORCH_DTYPES.keys())
    parts = (dtype.to_real() if dtype.is_complex else dtype for dtype in dtypes)
    return max((TOLERANCES.get(dtype, 0) for dtype in parts), default=0) or TOLERANCES[torch.float64]


def _is_dense(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.layout == torch.strided and value.is_cpu


def _steps(tensor: torch.Tensor) -> list[int]:
    return [step for step, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1 and tensor.numel()]


def _wrong_elements(actual: torch.Tensor, expected: torch.Tensor, tolerance: float) -> torch.Tensor:
    if not (expected.is_floating_point() or expected.is_complex()):
        return actual != expected
    wide = torch.complex128 if expected.is_complex() else torch.float64
    actual, expected = actual.to(wide), expected.to(wide)
    # An element near zero is judged by the median size, which a mask's huge numbers do not raise as they do the mean.
    sizes = expected.abs()[expected.isfinite() & (expected != 0)]
    typical = sizes.median().item() if len(sizes) else 1.0
    return ~torch.isclose(actual, expected, rtol=tolerance, atol=tolerance * typical, equal_nan=True)


def _value_difference(actual: Any, expected: Any, tolerance: float | None) -> str | None:
    if not isinstance(expected, torch.Tensor) or not isinstance(actual, torch.Tensor):
        same = type(actual) is type(expected) and (
            not isinstance(expected, int | float) or repr(actual) == repr(expected)
        )
        return None if same else f"is {actual!r:.60}, expected {expected!r:.60}"
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype} {list(actual.shape)}, expected {expected.dtype} {list(expected.shape)}"
    if _is_dense(expected) and _steps(actual) != _steps(expected):
        return f"has strides {list(actual.stride())}, expected {list(expected.stride())}"
    actual, expected = actual.detach().to_dense(), expected.detach().to_dense()
    if tolerance is None or expected.is_meta or torch.equal(actual, expected):
        return None
    wrong = _wrong_elements(actual, expected, tolerance)
    if not wrong.any():
        return None
    index = tuple(int(axis) for axis in torch.unravel_index(wrong.flatten().byte().argmax(), wrong.shape))
    difference = (
        f"differs in {int(wrong.sum())} of {wrong.numel()} elements; "
        f"at {list(index)} it is {actual[index].item():.7g}, expected {expected[index].item():.7g}"
    )
    if not expected[index].isfinite():
        difference += " (which is to be expected only with strict_nan=false)"
    return difference


def relative_error(actual: Sequence[Any], expected: Sequence[Any]) -> float:
    """The largest among the float tensors, by their norms, of the elements that should be finite."""
    errors = [0.0]
    for got, want in zip(actual, expected, strict=True):
        if _is_dense(want) and want.is_floating_point():
            got, want = (tensor.detach()[want.isfinite()].double() for tensor in (got, want))
            if not torch.equal(got, want):
                errors.append(((got - want).norm() / want.norm()).nan_to_num(math.inf, math.inf).item())
    return max(errors)


def _first_sharers(values: Sequence[Any]) -> list[tuple[int, int]]:
    """For each value, the first that has its storage, and how far after that one it starts."""
    first: dict[int, int] = {}
    places = []
    for index, value in enumerate(values):
        has_memory = _is_dense(value) and value.numel()
        twin = first.setdefault(value.untyped_storage().data_ptr(), index) if has_memory else index
        places.append((twin, value.data_ptr() - values[twin].data_ptr() if has_memory else 0))
    return places


def difference(
    actual: Sequence[Any], expected: Sequence[Any], names: Sequence[str], tolerance: float | None
) -> str | None:
    """The first way in which two lists of values differ. Those past the `names` of the arguments are results.

    Without a tolerance, tensors may hold any elements.
    """
    if len(actual) != len(expected):
        return f"there are {len(actual) - len(names)} results, expected {len(expected) - len(names)}"
    labels = [f"argument '{name}'" for name in names] + [f"result {i}" for i in range(len(actual) - len(names))]
    for index, pair in enumerate(zip(actual, expected, strict=True)):
        if problem := _value_difference(*pair, tolerance):
            return f"{labels[index]}{', after the call,' * (index < len(names))} {problem}"
    for index, places in enumerate(zip(_first_sharers(actual), _first_sharers(expected), strict=True)):
        if places[0] != places[1]:
            now, was = ("memory of its own" if at == index else f"byte {by} of {labels[at]}" for at, by in places)
            return f"{labels[index]} starts at {now}, expected {was}"
    return None
