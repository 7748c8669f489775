"""The conversions of products, convolutions, norms and pooling."""

from collections.abc import Sequence
from typing import Any

from xdsl.ir import SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.support.types import FLOATS, TensorType, tensor
from fxdnn.dialects.support.windows import shortened
from fxdnn.frontend.importer.conversions import Site, axis, converts, scaled


def _each_axis(values: Sequence[int], axes: int) -> tuple[int, ...]:
    return tuple(values) * axes if len(values) == 1 else tuple(values)


@converts("linear")
def _linear(site: Site, x: SSAValue, weight: SSAValue, bias: SSAValue | None) -> SSAValue:
    return fx.LinearOp(x, weight, bias, type=site.out).result


@converts("matmul", "mm", "bmm")
def _matmul(site: Site, a: SSAValue, b: SSAValue) -> SSAValue | None:
    if site.out.dtype not in FLOATS:
        return None
    a, b = (fx.reshape(v, (1,) * (site.out.rank - tensor(v).rank) + tensor(v).shape) for v in (a, b))
    return fx.MatmulOp(a, b, type=site.out).result


@converts("addmm", "baddbmm")
def _addmm(site: Site, addend: SSAValue, a: SSAValue, b: SSAValue, beta: Any, alpha: Any) -> SSAValue | None:
    dtype = site.out.dtype
    if dtype in FLOATS and alpha == beta == 1 and site.out.rank == 2 and tensor(addend).shape == site.out.shape[1:]:
        return fx.LinearOp(a, fx.transpose(b), addend, type=site.out).result
    # In a narrow dtype the parts would be rounded one by one. With alpha 0, the product is not computed.
    if dtype not in ("f32", "f64") or alpha == 0 or not all(isinstance(n, int | float) for n in (alpha, beta)):
        return None
    product = scaled(fx.matmul(a, b), alpha, dtype)
    return product if beta == 0 else fx.pointwise("add", product, scaled(addend, beta, dtype))


@converts("convolution")
def _convolution(site: Site, x: SSAValue, weight: SSAValue, bias: SSAValue | None, *options: Any) -> SSAValue | None:
    stride, padding, dilation, transposed, _, groups = options
    stride, padding, dilation = (_each_axis(values, site.out.rank - 2) for values in (stride, padding, dilation))
    if site.out.dtype not in FLOATS or 0 in tensor(weight).shape:
        return None
    window = shortened({"stride": stride, "dilation": dilation, "pad_before": padding, "pad_after": padding})
    return (fx.ConvTransposeOp if transposed else fx.ConvOp)(
        x, weight, bias, groups=groups, **window, type=site.out
    ).result


@converts("convolution_backward")
def _convolution_backward(site: Site, gradient: SSAValue, x: SSAValue, weight: SSAValue, _: Any, *options: Any) -> Any:
    stride, padding, dilation, transposed, _, groups, wanted = options
    rank, dtype = tensor(x).rank, site.out.dtype
    stride, padding, dilation = (_each_axis(values, rank - 2) for values in (stride, padding, dilation))
    types = [tensor(value) for value in (gradient, x, weight)]
    if dtype not in FLOATS or len(site.outs) != sum(wanted) or any(t.dtype != dtype or 0 in t.shape for t in types):
        return None
    window = shortened({"stride": stride, "dilation": dilation, "pad_before": padding, "pad_after": padding})
    outs = iter(site.outs)
    results: list[SSAValue] = []
    if wanted[0]:
        opposite = fx.ConvOp if transposed else fx.ConvTransposeOp
        results.append(opposite(gradient, weight, groups=groups, **window, type=next(outs)).result)
    if wanted[1]:
        wide, narrow = (gradient, x) if transposed else (x, gradient)
        results.append(fx.ConvWeightGradientOp(wide, narrow, groups=groups, **window, type=next(outs)).result)
    if wanted[2]:
        channels = tensor(gradient).shape[1]
        kept = TensorType.of(dtype, (1, channels, *[1] * (rank - 2)))
        results.append(fx.reshape(fx.SumOp(gradient, dims=(0, *range(2, rank)), type=kept).result, (channels,)))
    return results


def _attention(site: Site, query: SSAValue, key: SSAValue, value: SSAValue, mask: Any, causal: Any, scale: Any) -> Any:
    size = tensor(query).shape[-1]
    if scale is None and isinstance(size, int) and size:
        scale = size**-0.5
    if not isinstance(scale, int | float):
        return None
    return fx.AttentionOp(query, key, value, mask, scale=float(scale), causal=causal, type=site.out).result


@converts("scaled_dot_product_attention")
def _sdpa(
    site: Site, query: Any, key: Any, value: Any, mask: Any, dropout: Any, causal: Any, scale: Any, _: Any
) -> Any:
    return _attention(site, query, key, value, mask, causal, scale)


@converts("_scaled_dot_product_flash_attention_for_cpu")
def _flash(site: Site, query: Any, key: Any, value: Any, dropout: Any, causal: Any, mask: Any, scale: Any) -> Any:
    return None if dropout else _attention(site, query, key, value, mask, causal, scale)


@converts(*(f"{cell}.input" for cell in fx.GATES))
def _rnn(site: Site, x: SSAValue, states: Any, weights: Sequence[SSAValue], *options: Any) -> Any:
    has_biases, layers, _, _, bidirectional, batch_first = options
    each, order = len(weights) // (layers * (1 + bidirectional)), (1, 0, 2) if batch_first else (0, 1, 2)
    if has_biases != (each >= 4):
        return None
    stack = fx.RnnOp(
        fx.permute(x, order),
        [states] if isinstance(states, SSAValue) else states,
        [weights[start : start + each] for start in range(0, len(weights), each)],
        cell=str(site.target).split(".")[1],
        bidirectional=bidirectional,
        type=[TensorType.of(site.out.dtype, [site.out.shape[axis] for axis in order]), *site.outs[1:]],
    )
    return [fx.permute(stack.result, order), *stack.results[1:]]


@converts("native_batch_norm", "_native_batch_norm_legit")
def _maybe_training(
    site: Site, x: Any, weight: Any, bias: Any, mean: Any, variance: Any, training: bool, *rest: Any
) -> Any:
    return None if training else _batch_norm(site, x, weight, bias, mean, variance, *rest)


@converts("_native_batch_norm_legit_no_training", "_batch_norm_no_update")
def _batch_norm(site: Site, x: Any, weight: Any, bias: Any, mean: Any, variance: Any, momentum: Any, eps: Any) -> Any:
    return fx.BatchNormOp(x, mean, variance, weight, bias, eps=eps, type=site.out).result


@converts("native_layer_norm")
def _layer_norm(site: Site, x: SSAValue, shape: Sequence[Any], weight: Any, bias: Any, eps: Any) -> SSAValue:
    return fx.LayerNormOp(x, weight, bias, eps=eps, axes=len(shape), type=site.out).result


@converts("native_group_norm")
def _group_norm(site: Site, x: SSAValue, weight: Any, bias: Any, *rest: Any) -> SSAValue:
    *_, groups, eps = rest
    return fx.GroupNormOp(x, weight, bias, groups=groups, eps=eps, type=site.out).result


@converts("_softmax", "_log_softmax", "_safe_softmax")
def _softmax(site: Site, x: SSAValue, dim: int, _: Any) -> SSAValue:
    log, empty_rows = "log" in str(site.target), "zero" if "safe" in str(site.target) else "nan"
    return fx.SoftmaxOp(
        fx.cast(x, site.out.dtype), dim=axis(dim, x), log=log, empty_rows=empty_rows, type=site.out
    ).result


def _pool(site: Site, x: SSAValue, kind: str, kernel: Any, stride: Any, padding: Any, dilation: Any, ceil: bool) -> Any:
    axes = 3 if "3d" in str(site.target) else 2
    kernel, stride, padding, dilation = (_each_axis(v, axes) for v in (kernel, stride or kernel, padding, dilation))
    if site.out.rank != axes + 2 or site.out.dtype not in FLOATS:
        return None
    after = padding
    if ceil:
        sizes = zip(tensor(x).shape[2:], site.out.shape[2:], kernel, stride, dilation, padding, strict=True)
        needed = [(result - 1) * s + (k - 1) * d + 1 - size - pad for size, result, k, s, d, pad in sizes]
        if not all(isinstance(amount, int) for amount in needed):
            return None
        after = tuple(map(max, needed, padding))
        # The overhang of a last window is never counted, though the padding may be.
        if kind == "average_with_padding" and after != padding:
            if any(padding):
                return None
            kind = "average"
    window = shortened({"stride": stride, "dilation": dilation, "pad_before": padding, "pad_after": after})
    return fx.PoolOp(x, kernel=kernel, kind=kind, **window, type=site.out).result


@converts("max_pool2d_with_indices", "max_pool3d_with_indices", "max_pool2d", "max_pool3d")
def _max_pool(site: Site, x: SSAValue, *options: Any) -> Any:
    return _pool(site, x, "max", *options)


@converts("avg_pool2d", "avg_pool3d")
def _avg_pool(
    site: Site, x: Any, kernel: Any, stride: Any, padding: Any, ceil: bool, counts: bool, divisor: Any
) -> Any:
    kind = "average_with_padding" if counts else "average"
    return None if divisor else _pool(site, x, kind, kernel, stride, padding, (1,), ceil)


@converts("_adaptive_avg_pool2d", "_adaptive_avg_pool3d")
def _adaptive_pool(site: Site, x: SSAValue, sizes: Sequence[Any]) -> Any:
    pairs = list(zip(tensor(x).shape[-len(sizes) :], sizes, strict=True))
    if not all(isinstance(size, int) and isinstance(goal, int) and goal and not size % goal for size, goal in pairs):
        return None
    return _pool(site, x, "average", [size // goal for size, goal in pairs], (), (0,), (1,), False)


@converts("embedding")
def _embedding(site: Site, weight: SSAValue, indices: SSAValue, *_: Any) -> SSAValue:
    return fx.EmbeddingOp(weight, indices, type=site.out).result


@converts("_embedding_bag", "_embedding_bag_forward_only")
def _embedding_bag(site: Site, weight: SSAValue, indices: SSAValue, offsets: SSAValue, *options: Any) -> Any:
    _, mode, _, scales, has_last, padding = options
    if mode not in range(len(fx.BAG_MODES)) or not isinstance(padding, int):
        return None
    named = {
        "mode": fx.BAG_MODES[mode],
        "include_last_offset": has_last,
        "padding_idx": None if padding < 0 else padding,
    }
    return fx.EmbeddingBagOp(weight, indices, offsets, scales, **named, type=site.out).result
