"""What each fx op computes, on PyTorch's kernels. The interpreter and compiled programs share these."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.grad import conv1d_weight, conv2d_weight, conv3d_weight

from fxdnn.dialects import fx, kernel
from fxdnn.dialects.pointwise import PointwiseFunction
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.errors import FxdnnError, at
from fxdnn.dialects.support.sizes import Bindings, evaluate
from fxdnn.dialects.support.types import FLOATS, ScalarType
from fxdnn.dialects.support.windows import WindowOp
from fxdnn.runtime.tensors import TORCH_DTYPES, empty, operator_named

Kernel = Callable[..., Any]
"""Takes an op's arguments by name, and `out`, which `expected_result` gives."""

KERNELS: dict[type[SignatureOp], Callable[[Any], Kernel]] = {}
"""For each op class, a function from the op to its kernel."""


def runs(*op_types: type[SignatureOp]) -> Callable[[Kernel], Kernel]:
    """Registers the kernel of ops that need no preparation."""

    def register(kernel: Kernel) -> Kernel:
        KERNELS.update(dict.fromkeys(op_types, lambda op: kernel))
        return kernel

    return register


def kernel_for(op: SignatureOp) -> Kernel:
    make = next((KERNELS[base] for base in type(op).__mro__ if base in KERNELS), None)
    if make is None:
        raise FxdnnError(f"{op.name}{at(op.location)} cannot run on PyTorch's kernels")
    return make(op)


def expected_result(op: SignatureOp, symbols: Bindings) -> Any:
    """The type of the op's first result with every symbol bound, or the number that it is."""
    if isinstance(op, fx.CallOp):
        return None
    type = op.result.type
    return evaluate(type.data, symbols) if isinstance(type, ScalarType) else op.type.bound(symbols)


def with_casts(op: SignatureOp, kernel: Kernel) -> Kernel:
    """The kernel, preceded by the casts that autocast would make for this op."""
    if not (isinstance(op, fx.AutocastOp) and op.uncast_operands()):
        return kernel
    dtype = TORCH_DTYPES[op.type.dtype]

    def cast(value: Any) -> Any:
        return value.to(dtype) if isinstance(value, Tensor) and value.is_floating_point() else value

    return lambda **arguments: kernel(**{name: cast(value) for name, value in arguments.items()})


def _while_loop(condition: Kernel, body: Kernel, carried: Sequence[Any], extra: Sequence[Any]) -> Any:
    state = carried
    while condition(*state, *extra)[0]:
        state = body(*state, *extra)
    return [item.clone() if isinstance(item, Tensor) else item for item in state] if state is carried else state


_CONTROL_FLOW: dict[str, Kernel] = {
    "higher_order.cond": lambda test, then, otherwise, operands: (then if test else otherwise)(*operands),
    "higher_order.while_loop": _while_loop,
}


def resolve_target(op: fx.CallOp) -> Kernel:
    try:
        return _CONTROL_FLOW.get(op.target) or operator_named(op.target)
    except AttributeError:
        hint = "import the package that defines it"
        raise FxdnnError(f"PyTorch has no op '{op.target}'{at(op.location)}; {hint}") from None


def _call(op: fx.CallOp) -> Kernel:
    function = resolve_target(op)
    return lambda args, kwargs, **_: function(*args, **dict(kwargs))


def flat_results(returned: Any) -> list[Any]:
    """An op's results in the IR's order: nested lists flattened, and nothing for None."""
    if isinstance(returned, tuple | list):
        return [leaf for item in returned for leaf in flat_results(item)]
    return [] if returned is None else [returned]


def meaning(function: PointwiseFunction) -> Kernel:
    """The function on PyTorch's tensors."""
    if function.reference:
        return partial(function.reference, torch)
    name = function.aten[0].partition(".")[0] if function.aten else function.name
    # A call through `torch.ops` takes longer. Beyond the first, the parameters in `F` need not be ATen's.
    module = F if len(function.parameters) == 1 and not hasattr(torch, name) else torch
    return getattr(module, name, None) or operator_named(f"aten.{name}")


def _pointwise(op: fx.PointwiseOp) -> Kernel:
    name, function, compares = op.FUNCTION, meaning(op.function), op.function.predicate
    dtype = TORCH_DTYPES[op.operand_types[0].dtype if compares else op.type.dtype]  # type: ignore[attr-defined]
    takes_numbers = op.function.numbers != "tensors"
    numbers_first = takes_numbers and op.type.dtype in FLOATS
    plain_bounds = name == "clamp" and len(op.operands) == 1

    def convert(position: int, value: Any) -> Any:
        if name == "where" and position == 0:
            return value
        if isinstance(value, Tensor):
            return value if value.dtype is dtype else value.to(dtype)
        keep = numbers_first or (position > 0 and (takes_numbers or plain_bounds))
        return value if keep else torch.full((), value, dtype=dtype)

    return lambda out, **values: function(*(convert(i, value) for i, value in enumerate(values.values())))


KERNELS[fx.CallOp] = _call
KERNELS[fx.PointwiseOp] = _pointwise


@runs(fx.ScalarOp)
def _scalar(out: Any) -> Any:
    return out


@runs(fx.ReshapeOp)
def _reshape(x: Tensor, out: Any) -> Tensor:
    return x.view(out.shape)


@runs(fx.PermuteOp)
def _permute(x: Tensor, dims: Sequence[int], out: Any) -> Tensor:
    return x.permute(list(dims))


@runs(fx.SliceOp)
def _slice(x: Tensor, dim: int, start: int, step: int, out: Any) -> Tensor:
    return torch.ops.aten.slice(x, dim, start, start + max(out.shape[dim] * step - step + 1, 0), step)


@runs(fx.ExpandOp)
def _expand(x: Tensor, out: Any) -> Tensor:
    return x.expand(out.shape)


@runs(fx.CopyOp)
def _copy(x: Tensor, out: Any) -> Tensor:
    return empty(out).copy_(x)


@runs(fx.WriteOp)
def _write(destination: Tensor, source: Tensor, out: Any) -> Tensor:
    return destination.copy_(source)


@runs(fx.ConcatOp, kernel.ConcatOp)
def _concat(parts: Sequence[Tensor], dim: int, out: Any) -> Tensor:
    return torch.cat(list(parts), dim)


@runs(fx.PadOp)
def _pad(x: Tensor, before: Sequence[int], after: Sequence[int], value: float, out: Any) -> Tensor:
    amounts = [amount for pair in zip(reversed(before), reversed(after), strict=True) for amount in pair]
    return torch.constant_pad_nd(x, amounts, value)


@runs(fx.ConstantOp)
def _constant(elements: Sequence[Any], out: Any) -> Tensor:
    if len(elements) == 1:
        return empty(out).fill_(elements[0])
    return torch.tensor(elements, device="cpu", dtype=TORCH_DTYPES[out.dtype]).view(out.shape)


@runs(fx.IotaOp)
def _iota(out: Any) -> Tensor:
    return torch.arange(out.shape[0], device="cpu")


@runs(fx.SumOp)
def _sum(x: Tensor, dims: Sequence[int], out: Any) -> Tensor:
    return x.sum(list(dims), keepdim=True, dtype=x.dtype)


@runs(fx.MeanOp)
def _mean(x: Tensor, dims: Sequence[int], out: Any) -> Tensor:
    return x.mean(list(dims), keepdim=True)


@runs(fx.AmaxOp)
def _amax(x: Tensor, dims: Sequence[int], out: Any) -> Tensor:
    return x.amax(list(dims), keepdim=True)


def convolution(op: WindowOp) -> Kernel:
    stride, dilation, before, after = op.window().values()
    function = (F.conv1d, F.conv2d, F.conv3d)[len(stride) - 1]

    def conv(x: Tensor, weight: Tensor, bias: Tensor | None, groups: int, **_: Any) -> Tensor:
        if before == after:
            return function(x, weight, bias, stride, before, dilation, groups)
        return function(_pad(x, before, after, 0, None), weight, bias, stride, 0, dilation, groups)

    return conv


def _conv_transpose(op: fx.ConvTransposeOp) -> Kernel:
    stride, dilation, before, after = op.window().values()
    function = (F.conv_transpose1d, F.conv_transpose2d, F.conv_transpose3d)[len(stride) - 1]

    def conv(x: Tensor, weight: Tensor, bias: Tensor | None, groups: int, out: Any, **_: Any) -> Tensor:
        padding = [min(pair) for pair in zip(before, after, strict=True)]
        sizes = zip(x.shape[2:], weight.shape[2:], out.shape[2:], stride, dilation, before, after, strict=True)
        extra = [goal + a + b - (n - 1) * s - (k - 1) * d - 1 for n, k, goal, s, d, a, b in sizes]
        result = function(x, weight, bias, stride, padding, extra, groups, dilation)
        for axis, (wanted, done) in enumerate(zip(before, padding, strict=True), 2):
            result = result.narrow(axis, wanted - done, out.shape[axis]) if before != after else result
        return result

    return conv


def _conv_weight_gradient(op: fx.ConvWeightGradientOp) -> Kernel:
    stride, dilation, before, after = op.window().values()
    function = (conv1d_weight, conv2d_weight, conv3d_weight)[len(stride) - 1]

    def of_weight(x: Tensor, gradient: Tensor, groups: int, out: Any, **_: Any) -> Tensor:
        x, padding = (x, before) if before == after else (_pad(x, before, after, 0, None), (0,) * len(stride))
        return function(x, out.shape, gradient, stride, padding, dilation, groups)

    return of_weight


def _avg_pool3d(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """PyTorch has no kernel for 16-bit floats, though its adaptive pooling has."""
    return F.avg_pool3d(x.float() if x.itemsize == 2 else x, *args, **kwargs).to(x.dtype)


def _pool(op: fx.PoolOp) -> Kernel:
    stride, dilation, before, after = op.window().values()
    kernel, kind, index = op.kernel, op.kind, len(stride) - 1
    maximum = (F.max_pool1d, F.max_pool2d, F.max_pool3d)[index]
    average = (F.avg_pool1d, F.avg_pool2d, _avg_pool3d)[index]
    native = before == after and all(2 * pad <= taps for pad, taps in zip(before, kernel, strict=True))

    def pool(x: Tensor, out: Any, **_: Any) -> Tensor:
        # PyTorch refuses an image without channels in these kernels, though not in its adaptive pooling.
        if 0 in out.shape:
            return x.new_empty(out.shape)
        if kind == "max":
            if native:
                return maximum(x, kernel, stride, before, dilation)
            return maximum(_pad(x, before, after, -torch.inf, None), kernel, stride, 0, dilation)
        if native:
            return average(x, kernel, stride, before, count_include_pad=kind != "average")
        means = average(_pad(x, before, after, 0, None), kernel, stride)
        if kind == "average_with_padding":
            return means
        return means / average(_pad(torch.ones_like(x[:1, :1]), before, after, 0, None), kernel, stride)

    if op.type.dtype in ("ui8", "i8"):
        return lambda x, out, **_: pool(x.float(), out).round_().to(x.dtype)
    return pool


KERNELS.update({fx.ConvOp: convolution, fx.ConvTransposeOp: _conv_transpose, fx.PoolOp: _pool})
KERNELS[fx.ConvWeightGradientOp] = _conv_weight_gradient


@runs(fx.LinearOp)
def _linear(x: Tensor, weight: Tensor, bias: Tensor | None, out: Any) -> Tensor:
    return F.linear(x, weight, bias)


@runs(fx.MatmulOp)
def _matmul(a: Tensor, b: Tensor, out: Any) -> Tensor:
    return a @ b


@runs(fx.AttentionOp)
def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Any,
    scale: float,
    causal: bool,
    empty_rows: str,
    out: Any,
) -> Tensor:
    key, value = key.to(query.dtype), value.to(query.dtype)
    if causal and (mask is not None or empty_rows == "nan"):
        visible = torch.ones(query.shape[2], key.shape[2], dtype=torch.bool, device="cpu").tril()
        mask = (
            visible if mask is None else mask & visible if mask.dtype == torch.bool else mask.where(visible, -torch.inf)
        )
        causal = False
    shared = query.shape[1] // max(key.shape[1], 1)
    if empty_rows == "zero":
        mask = mask if mask is None or mask.dim() >= 2 else mask.view(1, -1)
        return F.scaled_dot_product_attention(
            query, key, value, mask, is_causal=causal, scale=scale, enable_gqa=shared != 1
        )
    scores = query @ key.repeat_interleave(shared, 1).mT * scale
    if mask is not None:
        scores = scores.masked_fill(~mask, -torch.inf) if mask.dtype == torch.bool else scores + mask
    weights = scores.softmax(-1)
    return weights.to(value.dtype) @ value.repeat_interleave(shared, 1)


@runs(fx.PackedAttentionOp)
def _packed_attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, texts: Tensor, **options: Any) -> Tensor:
    lengths = texts.unique_consecutive(return_counts=True)[1].tolist() or [0]
    has_rows = mask.shape[2] != 1
    masks = mask.split(lengths, 2) if has_rows else mask.expand(-1, -1, 1, len(texts)).split(lengths, 3)
    parts = zip(*(x.split(lengths, 2) for x in (query, key, value)), masks, strict=True)
    reach = mask.shape[3] if has_rows else None
    results = [_attention(q, k[:, :, :reach], v[:, :, :reach], m[..., : k.shape[2]], **options) for q, k, v, m in parts]
    return torch.cat(results, 2)


@runs(fx.BatchNormOp)
def _batch_norm(x: Tensor, mean: Tensor, variance: Tensor, weight: Any, bias: Any, eps: float, out: Any) -> Tensor:
    return torch.batch_norm(x, weight, bias, mean, variance, False, 0.0, eps, False)


@runs(fx.LayerNormOp)
def _layer_norm(x: Tensor, weight: Any, bias: Any, eps: float, axes: int, out: Any) -> Tensor:
    return torch.layer_norm(x, x.shape[-axes:], weight, bias, eps)


@runs(fx.GroupNormOp)
def _group_norm(x: Tensor, weight: Any, bias: Any, groups: int, eps: float, out: Any) -> Tensor:
    # PyTorch 2.14 refuses an image without pixels.
    return torch.group_norm(x, groups, weight, bias, eps) if x.numel() else torch.empty_like(x)


@runs(fx.SoftmaxOp)
def _softmax(x: Tensor, dim: int, log: bool, empty_rows: str, out: Any) -> Tensor:
    result = x.log_softmax(dim) if log else x.softmax(dim)
    return result if empty_rows == "nan" else result.masked_fill_(x.isneginf().all(dim, keepdim=True), 0)


@runs(fx.EmbeddingOp)
def _embedding(weight: Tensor, indices: Tensor, out: Any) -> Tensor:
    return torch.embedding(weight, indices)


@runs(fx.EmbeddingBagOp)
def _embedding_bag(weight: Tensor, indices: Tensor, out: Any, **options: Any) -> Tensor:
    return F.embedding_bag(indices, weight, **options)
