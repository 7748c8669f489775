"""The pointwise functions, each defined once, in `table`: its op, import, meaning, dtypes, cost and vector code.

`function` has the record and the registry, `value` what vector code may use, and `elementary` the longer vector code.
"""

from fxdnn.dialects.pointwise import table as _table  # noqa: F401  (it fills FUNCTIONS)
from fxdnn.dialects.pointwise.function import FUNCTIONS, PointwiseFunction, define

__all__ = ["FUNCTIONS", "PointwiseFunction", "define"]
