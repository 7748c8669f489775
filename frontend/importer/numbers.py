"""Arithmetic on symbolic numbers, where PyTorch's algebra would not give Python's result."""

import operator
from collections.abc import Sequence
from typing import Any

import torch

from fxdnn.frontend.torch_internals import has_hint, hint_of, is_sum_or_product

_REGROUPED = (operator.add, operator.sub, operator.mul)


def _kept_whole(number: Any) -> Any:
    """PyTorch multiplies out and regroups floats, which then round otherwise. It never looks into a quotient."""
    return number / 1.0 if isinstance(number, torch.SymFloat) and is_sum_or_product(number) else number


def as_in_python(function: Any, args: Sequence[Any]) -> Any:
    """`function(*args)`, for operands that are all numbers."""
    if function in _REGROUPED:
        return function(*map(_kept_whole, args))
    if function in (operator.mod, operator.floordiv) and has_hint(args[1]) and hint_of(args[1]) < 0:
        # Its simplifications hold only for a positive divisor.
        result = function(-args[0], -args[1])
        return -result if function is operator.mod else result
    return function(*args)
