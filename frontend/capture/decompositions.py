"""Spells out norms and the derivatives of activations in graphs that need gradients, so that loops can fuse them.

AOTAutograd calls these with an op's arguments. `NotImplemented` keeps the op.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from fxdnn.frontend.torch_internals import suggest_memory_format

aten = torch.ops.aten

_FROM_PYTORCH = (
    *("threshold_backward", "leaky_relu_backward", "hardsigmoid_backward"),
    *("gelu_backward", "silu_backward", "sigmoid_backward", "tanh_backward", "native_dropout_backward"),
    *("_softmax_backward_data", "_log_softmax_backward_data", "native_layer_norm_backward"),
)


def _wide(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _hardtanh_backward(gradient: Tensor, x: Tensor, low: float, high: float) -> Tensor:
    """As eager's vector code, which gives 0 at NaN. PyTorch's own spelling passes the gradient on."""
    return gradient.where((x > low) & (x < high), 0)


def _hardswish_backward(gradient: Tensor, x: Tensor) -> Tensor:
    """As eager's vector code, which gives NaN at NaN."""
    wide, slope = _wide(gradient), _wide(x) / 3 + 0.5
    return torch.where(x <= -3, 0, wide.where(x >= 3, wide * slope)).to(gradient.dtype)


def _statistics_dtype(x: Tensor, *parameters: Tensor | None) -> torch.dtype:
    return next((parameter for parameter in parameters if parameter is not None), x).dtype


def _per_channel(vector: Tensor, like: Tensor) -> Tensor:
    return _wide(vector).reshape(1, -1, *[1] * (like.dim() - 2))


def _per_sample(reduce: Callable[..., Tensor], x: Tensor) -> Tensor:
    """The first step of a reduction to channels. Threads can share the samples, each of which tends to fit a cache."""
    return reduce(x, list(range(2, x.dim())), keepdim=True) if x.dim() > 2 else x


def _normalized(x: Tensor, mean: Tensor, inverse: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    y = (_wide(x) - mean) * (inverse if weight is None else inverse * _per_channel(weight, x))
    y = y if bias is None else y + _per_channel(bias, x)
    layout = torch.contiguous_format if x.is_contiguous() else suggest_memory_format(x)
    return y.to(x.dtype).contiguous(memory_format=layout)


def _batch_norm(x: Tensor, weight: Any, bias: Any, old_mean: Any, old_variance: Any, training: bool, *rest: Any) -> Any:
    if not training or x.numel() == 0:
        return NotImplemented
    (momentum, eps), count, wide = rest, x.numel() // x.shape[1], _wide(x)
    means = _per_sample(torch.mean, wide)
    variances = _per_sample(torch.mean, (wide - means) ** 2) if x.dim() > 2 else 0
    mean = means.mean(0, keepdim=True)
    variance = ((means - mean) ** 2 + variances).mean(0, keepdim=True)
    inverse, dtype = (variance + eps).rsqrt(), _statistics_dtype(x, weight, bias, old_mean)
    results = _normalized(x, mean, inverse, weight, bias), mean.flatten().to(dtype), inverse.flatten().to(dtype)
    if old_mean is None:
        return results
    pairs = ((old_mean, mean), (old_variance, variance * count / (count - 1)))
    running = (_per_channel(old, x) * (1 - momentum) + new * momentum for old, new in pairs)
    return *results, *(value.flatten().to(old_mean.dtype) for value in running)


def _batch_norm_without_statistics(x: Tensor, weight: Any, bias: Any, *options: Any) -> Any:
    return _batch_norm(x, weight, bias, None, None, *options)


def _frozen_batch_norm(x: Tensor, weight: Any, bias: Any, mean: Tensor, variance: Tensor, _: Any, eps: float) -> Any:
    if x.numel() == 0:
        return NotImplemented
    y = _normalized(x, _per_channel(mean, x), (_per_channel(variance, x) + eps).rsqrt(), weight, bias)
    return y, mean.new_zeros(0), mean.new_zeros(0)


def _batch_norm_backward(gradient: Tensor, x: Tensor, weight: Any, old_mean: Any, old_variance: Any, *rest: Any) -> Any:
    if x.numel() == 0:
        return NotImplemented
    mean, inverse, training, eps, wanted = rest
    mean = _per_channel(mean if training else old_mean, x)
    inverse = _per_channel(inverse, x) if training else (_per_channel(old_variance, x) + eps).rsqrt()
    gradient, count = _wide(gradient), x.numel() // x.shape[1]
    total, product = (_per_sample(torch.sum, t).sum(0, keepdim=True) for t in (gradient, gradient * (_wide(x) - mean)))
    of_weight = product * inverse
    if training:
        # Written otherwise than above, since to share `x - mean` would be to store it.
        gradient = gradient - total / count + (mean - _wide(x)) * (of_weight * inverse / count)
    of_x = gradient * (inverse if weight is None else inverse * _per_channel(weight, x))
    dtype = _statistics_dtype(x, weight, old_mean)
    results = of_x.to(x.dtype), of_weight.flatten().to(dtype), total.flatten().to(dtype)
    return tuple(result if is_wanted else None for result, is_wanted in zip(results, wanted, strict=True))


def _layer_norm(x: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float) -> Any:
    if x.numel() == 0:
        return NotImplemented
    axes, wide = list(range(-len(shape), 0)), _wide(x.contiguous())
    mean = wide.mean(axes, keepdim=True)
    inverse = (((wide - mean) ** 2).mean(axes, keepdim=True) + eps).rsqrt()
    y = (wide - mean) * inverse
    y = y if weight is None else y * weight
    y = y if bias is None else y + bias
    dtype = _statistics_dtype(x, weight, bias)
    return y.to(x.dtype), mean.to(dtype), inverse.to(dtype)


def _if_narrow(decomposition: Callable[..., Any], x: Tensor, *rest: Any) -> Any:
    return decomposition(x, *rest) if x.itemsize < 4 else NotImplemented


@cache
def for_training(fuses: bool) -> dict[Any, Callable[..., Any]]:
    norms: dict[Any, Callable[..., Any]] = {
        aten._native_batch_norm_legit_functional.default: _batch_norm,
        aten._native_batch_norm_legit.no_stats: _batch_norm_without_statistics,
        aten._native_batch_norm_legit_no_training.default: _frozen_batch_norm,
        aten.native_layer_norm.default: _layer_norm,
    }
    if not fuses:
        # Tracing mispredicts the dtype of the statistics of bf16 and f16.
        return {op: partial(_if_narrow, decomposition) for op, decomposition in norms.items()}
    known = torch.export.default_decompositions()
    return {
        **{op: known[op] for op in (getattr(aten, name).default for name in _FROM_PYTORCH)},
        **norms,
        aten.hardtanh_backward.default: _hardtanh_backward,
        aten.hardswish_backward.default: _hardswish_backward,
        aten.native_batch_norm_backward.default: _batch_norm_backward,
    }
