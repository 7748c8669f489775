"""The FLOP counts that fx ops share with the primitives they lower to. Each serves as an op's method `flops`."""

import math
from typing import Any

from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.sizes import Bindings
from fxdnn.dialects.support.types import tensor


def shapes(op: SignatureOp, sizes: Bindings) -> list[Any]:
    """Those of the op's first result, and then of its operands."""
    return [tensor(value).bound(sizes).shape for value in (op.result, *op.operands)]


def convolution(op: SignatureOp, sizes: Bindings) -> int:
    result, _, weights, *_ = shapes(op, sizes)
    return 2 * math.prod(result) * math.prod(weights) // max(result[1], 1)


def transposed_convolution(op: SignatureOp, sizes: Bindings) -> int:
    _, x, weights, *_ = shapes(op, sizes)
    return 2 * math.prod(x) * math.prod(weights) // max(x[1], 1)


def weight_gradient(op: SignatureOp, sizes: Bindings) -> int:
    result, _, gradient, *_ = shapes(op, sizes)
    return 2 * math.prod(result) * math.prod(gradient) // max(gradient[1], 1)


def product(op: SignatureOp, sizes: Bindings) -> int:
    result, x, *_ = shapes(op, sizes)
    return 2 * math.prod(result) * x[-1]


def attention(op: SignatureOp, sizes: Bindings) -> int:
    result, query, key, *_ = shapes(op, sizes)
    return 2 * (math.prod(query) + math.prod(result)) * key[-2]


def lstm(op: SignatureOp, sizes: Bindings) -> int:
    _, x, _, _, input_weights, hidden_weights, *_ = shapes(op, sizes)
    return 2 * math.prod(x[:2]) * (math.prod(input_weights) + math.prod(hidden_weights))


def convolution_3x3(op: SignatureOp, sizes: Bindings) -> int:
    """That of the direct form, whatever the layout of the weights."""
    result, _, weights, *_ = shapes(op, sizes)
    return 2 * math.prod(result) * 9 * weights[3]
