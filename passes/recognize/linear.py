from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.types import FLOATS, TensorType, tensor
from fxdnn.passes.analysis.channels import LAYER, Layer, all_constant, as_vector, is_per_channel
from fxdnn.passes.analysis.views import Arrangement, trace
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.patterns import Capture, X, ops
from fxdnn.passes.engine.rules import Decline, Match, rule, search

_LARGEST_F16 = 65504


def _find_shared_matrix(product: fx.MatmulOp, effects: Effects) -> Iterator[Match]:
    if product.type.dtype in FLOATS and tensor(product.a).shape[:-1] == product.type.shape[:-1]:
        right = trace(product.b, effects)
        if 0 not in right.shape and all(map(right.repeats, range(product.type.rank - 2))):
            weight = replace(right, axes=right.axes[-2:]).transposed()
            yield Match([product], product.results, {"weight": weight}, right.ops)


@search(_find_shared_matrix, fx.MatmulOp)
def matmul_to_linear(root: fx.MatmulOp, weight: Arrangement) -> Operation:
    return fx.LinearOp(root.a, weight.build(), type=root.type.dense())


def _keeps_features(x: SSAValue, layer: fx.LinearOp, root: fx.ReshapeOp) -> bool:
    keeps = root.type.shape[-1:] == layer.type.shape[-1:] or tensor(x).shape[-1:] == tensor(layer.x).shape[-1:]
    return keeps and layer.result.has_one_use() and 0 not in (tensor(x).numel, root.type.numel)


_RESHAPED = ops.reshape(X).shared()


@rule(
    ops.reshape(ops.linear(_RESHAPED).named("layer") | ops.weight_only_linear(_RESHAPED).named("layer")),
    guard=_keeps_features,
)
def reshaped_linear(x: SSAValue, layer: fx.LinearOp, root: fx.ReshapeOp) -> SSAValue:
    features = layer.type.shape[-1]
    rows = root.type.shape[:-1] if root.type.shape[-1:] == (features,) else tensor(x).shape[:-1]
    source = fx.reshape(x, (*rows, tensor(layer.x).shape[-1]))
    whole = layer.changed(x=source, type=TensorType.of(layer.type.dtype, (*rows, features)))
    return fx.reshape(whole.result, root.type.shape)


def _can_be_bias(layer: Layer, addend: Any, root: fx.PointwiseOp, effects: Effects) -> bool | Decline:
    if addend is layer.result or not is_per_channel(addend, layer):
        return False
    if root.type.dtype != layer.type.dtype:
        return Decline(f"the sum is promoted from {layer.type.dtype} to {root.type.dtype}")
    if not isinstance(addend, SSAValue) and root.type.dtype == "f16" and abs(addend) > _LARGEST_F16:
        return Decline(f"{addend} does not fit a bias in f16")
    if all_constant(effects, addend, layer.bias):
        return True
    # A residual of a single row looks like a vector, but is better left to accumulate in place.
    is_residual = isinstance(addend, SSAValue) and tensor(addend).shape == root.type.shape
    return layer.bias is None and root.FUNCTION == "add" and not is_residual


@rule(ops.add(LAYER, Capture("addend")) | ops.sub(LAYER, Capture("addend")), guard=_can_be_bias)
def add_to_bias(layer: Layer, addend: Any, root: fx.PointwiseOp) -> Operation:
    dtype = layer.type.dtype
    bias = as_vector(addend, layer, dtype)
    if layer.bias is not None:
        bias = fx.pointwise(root.FUNCTION, layer.bias, bias, dtype=dtype)
    elif root.FUNCTION == "sub":
        bias = fx.pointwise("neg", bias)
    return layer.changed(bias=bias)


@dataclass(frozen=True)
class RecoverLinear(RulePass):
    """Turns products with one matrix into linears, and vectors added after a linear or conv into its bias."""

    name = "fx-recover-linear"
    RULES = (matmul_to_linear, reshaped_linear, add_to_bias)
