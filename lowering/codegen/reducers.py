"""How a reduction combines two vectors, and what it starts from."""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

from fxdnn.dialects.pointwise import FUNCTIONS
from fxdnn.lowering.codegen.builder import Value


class Reducer(NamedTuple):
    combine: Callable[[Value, Value], Value]
    start: Callable[[str], float]
    """The neutral number for a kind of register."""


def _lowest(kind: str) -> float:
    return -math.inf if kind[0] == "f" else -(2 ** (int(kind[1:]) - 1))


REDUCERS: dict[str, Reducer] = {
    "sum": Reducer(operator.add, lambda kind: 0),
    "max": Reducer(FUNCTIONS["maximum"].emit, _lowest),
    "max_skipping_nan": Reducer(lambda best, x: (x > best).select(x, best), _lowest),
}
