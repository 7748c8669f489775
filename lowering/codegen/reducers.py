"""How a reduction combines two vectors, and what it starts from."""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

from fxdnn.dialects.native.builder import Function, Type, Value, expansion
from fxdnn.dialects.vec.ops import pointwise
from fxdnn.lowering.codegen.vectors import fold


class Reducer(NamedTuple):
    combine: Callable[[Value, Value], Value]
    start: Callable[[str], float]
    """The neutral number for a kind of register."""


def _lowest(kind: str) -> float:
    return -math.inf if kind[0] == "f" else -(2 ** (int(kind[1:]) - 1))


REDUCERS: dict[str, Reducer] = {
    "sum": Reducer(operator.add, lambda kind: 0),
    "max": Reducer(lambda a, b: pointwise("maximum", (a, b)), _lowest),
    "max_skipping_nan": Reducer(lambda best, x: (x > best).select(x, best), _lowest),
    "max_magnitude": Reducer(lambda a, b: pointwise("larger_magnitude", (a, b)), lambda kind: 0),
}


def reduced(reducer: str, vector: Value, lanes: int = 1) -> Value:
    """Combines halves until `lanes` are left."""
    if vector.lanes <= lanes:
        return vector
    return vector.function.step("reduce", (reducer, vector), Type(vector.kind, lanes), is_pure=True)


@expansion("reduce")
def _reduce(function: Function, type: Type, reducer: str, vector: Value) -> Value:
    return fold(vector, REDUCERS[reducer].combine, type.lanes)
