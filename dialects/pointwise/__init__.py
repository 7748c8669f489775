"""The pointwise functions, each defined once, in `table`: its op, import, meaning, dtypes, cost and vector code.

`function` has the record and the registry, and `elementary` the longer vector code, on `native.builder`'s `Value`s.
"""

from fxdnn.dialects.pointwise import table as _table  # noqa: F401  (it fills FUNCTIONS)
from fxdnn.dialects.pointwise.function import FUNCTIONS, PointwiseFunction, define

__all__ = ["FUNCTIONS", "PointwiseFunction", "define"]
