"""The conversions of the `quantized_decomposed` ops, which torchao's PT2E flow puts in a model."""

from collections.abc import Mapping
from typing import Any

from xdsl.ir import Block, SSAValue
from xdsl.rewriter import Rewriter

from fxdnn.dialects import fx
from fxdnn.dialects.fx.quantized import INT8_RANGES
from fxdnn.dialects.support.literals import Term
from fxdnn.dialects.support.types import INTEGERS, TensorType, tensor
from fxdnn.frontend.importer.conversions import Site, axis, converts
from fxdnn.frontend.torch_internals import unset_fake_temporarily


def _overloads(name: str, *overloads: str) -> list[str]:
    return [f"quantized_decomposed.{name}.{overload}" for overload in overloads]


def _per_tensor(x: SSAValue, scale: Any, zero_point: Any) -> tuple[SSAValue, SSAValue] | None:
    """Literals become operands, so that layers which differ only in them are equal. PyTorch inverts a scale in f64."""
    if type(scale) is float and type(zero_point) is int:
        return fx.full("f64", (), scale), fx.full("i64", (), zero_point)
    if not all(isinstance(value, SSAValue) and tensor(value).numel == 1 for value in (scale, zero_point)):
        return None
    ones = (1,) * tensor(x).rank
    return fx.cast(fx.reshape(scale, ones), "f64"), fx.reshape(zero_point, ones)


def _per_channel(x: SSAValue, dim: int, *vectors: SSAValue | None) -> list[Any] | None:
    source = tensor(x)
    if not source.rank or any(v and tensor(v).shape != (source.shape[axis(dim, x)],) for v in vectors):
        return None
    shape = [size if index == axis(dim, x) else 1 for index, size in enumerate(source.shape)]
    return [0 if vector is None else fx.reshape(vector, shape) for vector in vectors]


def _quantized(site: Site, x: SSAValue, parameters: Any, low: Any, high: Any) -> SSAValue | None:
    if parameters is None or tensor(x).dtype not in ("f32", "bf16", "f16"):
        return None
    return fx.QuantizeOp(fx.cast(x, "f32"), *parameters, low=low, high=high, type=site.out).result


def _dequantized(site: Site, x: SSAValue, parameters: Any, dtype: Term) -> SSAValue | None:
    if parameters is None or dtype.name != tensor(x).dtype:
        return None
    return fx.DequantizeOp(x, *parameters, type=site.out).result


@converts(*_overloads("quantize_per_tensor", "default", "tensor"))
def _quantize(site: Site, x: SSAValue, scale: Any, zero_point: Any, low: Any, high: Any, _: Term) -> SSAValue | None:
    return _quantized(site, x, _per_tensor(x, scale, zero_point), low, high)


@converts(*_overloads("dequantize_per_tensor", "default", "tensor"))
def _dequantize(site: Site, x: SSAValue, scale: Any, zero_point: Any, *rest: Any) -> SSAValue | None:
    return _dequantized(site, x, _per_tensor(x, scale, zero_point), rest[2])


@converts(*_overloads("quantize_per_channel", "default"))
def _quantize_channels(site: Site, x: SSAValue, scales: SSAValue, zero_points: SSAValue, *rest: Any) -> SSAValue | None:
    dim, low, high, _ = rest
    if tensor(scales).dtype != "f32":
        return None  # PyTorch then multiplies in f64.
    return _quantized(site, x, _per_channel(x, dim, scales, zero_points), low, high)


@converts(*_overloads("dequantize_per_channel", "default"))
def _dequantize_channels(site: Site, x: SSAValue, scales: SSAValue, zero_points: Any, *rest: Any) -> SSAValue | None:
    if zero_points is not None and tensor(zero_points).dtype in INT8_RANGES:
        return None  # PyTorch's difference may wrap.
    return _dequantized(site, x, _per_channel(x, rest[0], scales, zero_points), rest[3])


@converts(*_overloads("choose_qparams", "tensor"), *_overloads("choose_qparams_symmetric", "tensor"))
def _choose_parameters(site: Site, x: SSAValue, low: int, high: int, eps: float, dtype: Term) -> list[SSAValue] | None:
    """The scale and the zero point that cover the elements of `x`, and 0."""
    source = tensor(x)
    if source.dtype != "f32" or not source.rank or dtype.name not in INT8_RANGES or not low <= 0 <= high > low:
        return None
    one = TensorType.of("f32", (1,) * source.rank)
    above, below = (
        fx.pointwise("relu", fx.AmaxOp(side, dims=tuple(range(source.rank)), type=one).result)
        for side in (x, fx.pointwise("neg", x))
    )
    symmetric = "symmetric" in str(site.target)
    reach = fx.pointwise("maximum" if symmetric else "add", above, below)
    scale = fx.pointwise("maximum", fx.pointwise("div", reach, (high - low) / (2 if symmetric else 1)), eps)
    if symmetric:
        zero_point = fx.full("i64", (1,), 128 if dtype.name == "ui8" else 0)
    else:
        steps = fx.pointwise("div", below, scale)
        zero_point = fx.QuantizeOp(steps, 1.0, low, low=low, high=high, type=one.with_dtype(dtype.name)).result
    return [fx.reshape(fx.cast(scale, "f64"), (1,)), fx.reshape(fx.cast(zero_point, "i64"), (1,))]


def mark_symmetric_weights(block: Block, weights: Mapping[SSAValue, Any]) -> None:
    """An int8 product needs its weight's zero points to be 0, and a model keeps them in a buffer.

    Where the `weights` hold only zeros there, this puts a literal 0 in their place, and a check that it stays true.
    """
    for op in [op for op in block.ops if isinstance(op, fx.DequantizeOp) and op.x in weights]:
        source = op.zero_point
        while isinstance(source, SSAValue) and isinstance(source.owner, fx.ReshapeOp):
            source = source.owner.x
        if source not in weights or tensor(source).dtype not in INTEGERS or tensor(op.x).dtype != "i8":
            continue
        with unset_fake_temporarily():
            if weights[source].any():
                continue
        checked = fx.SymmetricOp(op.scale, source, type=tensor(op.scale).dense())
        symmetric = op.changed(scale=checked.result, zero_point=0)
        for new in (checked, symmetric):
            new.location, new.attributes = op.location, dict(op.attributes)
        Rewriter.replace_op(op, [checked, symmetric])
