"""All that the compiler knows of a pointwise function."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from fxdnn.dialects.support.types import FLOATS


@dataclass(frozen=True)
class PointwiseFunction:
    name: str
    """The op is `fx.<name>`."""
    emit: Callable[..., Any]
    """The vector code: a function of `Value`s of one kind. Its parameters are the op's."""
    aten: Sequence[str] = ()
    """The ATen ops that import as it, with their in-place forms, such as `relu` or `mul.Tensor`.

    They must take the same arguments, in the same order. For any other, write a conversion in the importer.
    """
    reference: Callable[..., Any] | None = None
    """Its meaning: takes the module `torch`, then the arguments. If None, it is the ATen op, or `torch.<name>`."""
    dtypes: frozenset[str] = FLOATS
    """The dtypes that the vector code is right for. All others run on PyTorch's kernel."""
    cost: int = 1
    """About how many vector instructions it takes."""
    in_tails: bool = False
    """Whether it joins the tail of a product or a convolution, where its code runs in f32."""
    recomputed: bool = False
    """Whether a loop may compute it again for each element that its result is broadcast to."""
    numbers: Literal["tensors", "rounded", "exact"] = "tensors"
    """How PyTorch takes a literal: only as a tensor, or as a `Scalar` that it rounds to the tensors' dtype, or not."""
    predicate: bool = False
    """Whether it takes tensors of one dtype and returns bool."""
    commutative: bool = False
    jumps_at_zero: Sequence[str] = ()
    """The parameters in which -0.0, 0.0 and the smallest numbers give results that are far apart."""
    positive: bool = False
    """Whether it is NaN for negative numbers, so that made-up inputs should have none."""
    is_op: bool = True
    """False for a step that only the code generator uses."""

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.emit).parameters)


FUNCTIONS: dict[str, PointwiseFunction] = {}


def define(name: str, emit: Callable[..., Any], **facts: Any) -> PointwiseFunction:
    """Registers a function. `facts` are the other fields of `PointwiseFunction`."""
    if name in FUNCTIONS:
        raise ValueError(f"the pointwise function '{name}' is defined twice")
    FUNCTIONS[name] = PointwiseFunction(name, emit, **facts)
    return FUNCTIONS[name]
