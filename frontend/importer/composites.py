"""The composite ops that recording keeps whole."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fxdnn.dialects.fx import GATES
from fxdnn.frontend.importer.trace import is_plain, size_of
from fxdnn.frontend.torch_internals import OpOverload, pytree, schema_arguments

aten = torch.ops.aten
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


def by_name(op: OpOverload, args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """A call's arguments under their names in the schema, in its order, defaults included."""
    given = dict(zip((parameter.name for parameter in schema_arguments(op)), args, strict=False)) | kwargs
    return {parameter.name: given.get(parameter.name, parameter.default_value) for parameter in schema_arguments(op)}


def written_by(op: OpOverload, args: Any, kwargs: dict[str, Any]) -> list[Any]:
    """The arguments that a call writes to."""
    names = [p.name for p in schema_arguments(op) if p.alias_info and p.alias_info.is_write]
    if op is aten.native_batch_norm.default and by_name(op, args, kwargs)["training"]:
        names += ["running_mean", "running_var"]  # Its schema does not say so.
    return [leaf for name in names for leaf in pytree.tree_leaves(by_name(op, args, kwargs)[name])]


@dataclass(frozen=True)
class WholeOp:
    target: OpOverload
    condition: Callable[..., bool]
    fake: Callable[..., Any]
    casts: tuple[str, ...] = ()
    """The parameters that autocast narrows, though the op could take them as they are. Their casts are recorded."""

    def applies(self, args: Any, kwargs: dict[str, Any]) -> bool:
        arguments = by_name(self.target, args, kwargs)
        return kwargs.keys() <= arguments.keys() and self.condition(*arguments.values())

    def cast(self, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        if not (self.casts and torch.is_autocast_enabled("cpu")):
            return args, kwargs
        arguments = by_name(self.target, args, kwargs)
        arguments |= {name: pytree.tree_map_only(Tensor, _as_autocast_would, arguments[name]) for name in self.casts}
        return tuple(arguments.values())[: len(args)], {name: arguments[name] for name in kwargs}


def _as_autocast_would(tensor: Tensor) -> Tensor:
    narrows = tensor.is_floating_point() and tensor.dtype != torch.float64
    return tensor.to(torch.get_autocast_dtype("cpu")) if narrows else tensor


def _floats(*tensors: Any) -> bool:
    return all(is_plain(tensor) and tensor.dtype in _FLOATS for tensor in tensors)


def _shape(tensor: Tensor) -> list[Any]:
    # Comparing symbolic sizes directly would add a guard.
    return [size_of(size) for size in tensor.shape]


def _is_linear(x: Any, weight: Any, bias: Any) -> bool:
    matrix = _floats(x, weight) and weight.dim() == 2 and x.dim() >= 1
    return matrix and (bias is None or (_floats(bias) and _shape(bias) == _shape(weight)[:1]))


def _is_matmul(a: Any, b: Any) -> bool:
    return _floats(a, b) and min(a.dim(), b.dim()) >= 2


def _is_attention(query: Any, key: Any, value: Any, mask: Any, dropout: Any, causal: Any, scale: Any, gqa: Any) -> bool:
    if not (_floats(query, key, value) and query.dim() == key.dim() == value.dim() == 4):
        return False
    q, k, v = map(_shape, (query, key, value))
    heads_fit = q[1] == k[1] or (isinstance(q[1], int) and isinstance(k[1], int))
    literals = type(dropout) in (int, float) and not dropout and type(causal) is bool
    known_scale = type(scale) in (int, float) or (scale is None and isinstance(q[3], int) and q[3] > 0)
    shapes = q[0] == k[0] and k[:3] == v[:3] and heads_fit and (q[1] == k[1] or gqa)
    return literals and known_scale and shapes and (mask is None or is_plain(mask))


def _is_rnn(
    x: Any, states: Any, weights: Any, biases: Any, layers: Any, dropout: Any, train: Any, both_ways: Any, first: Any
) -> bool:
    if not (is_plain(x) and x.dim() == 3):
        return False  # A packed sequence takes another overload.
    states = pytree.tree_leaves(states)
    tensors = (x, *states, *weights)
    if not (
        _floats(*tensors)
        and all(state.dim() == 3 for state in states)
        and 0 < layers * (2 + 2 * both_ways) <= len(weights)
    ):
        return False
    is_plain_lstm = len(states) == 2 and len(weights) == layers * (1 + both_ways) * (4 if biases else 2)
    has_steps = _shape(x)[int(first)] != 0
    return has_steps and _in_one_dtype(tensors, is_plain_lstm) and not (train and dropout)


def _in_one_dtype(tensors: tuple[Tensor, ...], is_plain_lstm: bool) -> bool:
    """Whether a stack has one dtype throughout. Autocast narrows all of one only where PyTorch uses oneDNN."""
    dtypes = {tensor.dtype for tensor in tensors}
    if not torch.is_autocast_enabled("cpu") or torch.float64 in dtypes:
        return len(dtypes) == 1
    on_onednn = torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled and 0 not in _shape(tensors[0])
    return dtypes - {torch.get_autocast_dtype("cpu")} <= ({torch.float32} if on_onednn and is_plain_lstm else set())


def _fake_rnn(*args: Any, **kwargs: Any) -> tuple[Tensor, ...]:
    """PyTorch's own would unroll the steps, and so fix the length."""
    x, states, *_, both_ways, batch_first = by_name(aten.lstm.input, args, kwargs).values()
    states, time_major = pytree.tree_leaves(states), x.transpose(0, 1) if batch_first else x
    steps = x.new_empty(*time_major.shape[:2], states[0].shape[2] * (2 if both_ways else 1))
    return steps.transpose(0, 1) if batch_first else steps, *(x.new_empty(state.shape) for state in states)


def _whole(
    op: OpOverload, condition: Callable[..., bool], *spellings: Any, fake: Any = None, casts: tuple[str, ...] = ()
) -> dict[Any, WholeOp]:
    return dict.fromkeys((op, op.overloadpacket, *spellings), WholeOp(op, condition, fake or op, casts))


RECURRENT_OPS = {
    spelling: whole
    for cell in GATES
    for spelling, whole in _whole(
        getattr(aten, cell).input, _is_rnn, getattr(torch, cell), fake=_fake_rnn, casts=("input", "hx", "params")
    ).items()
}
WHOLE_OPS: dict[Any, WholeOp] = {
    **_whole(aten.linear.default, _is_linear, F.linear),
    **_whole(aten.matmul.default, _is_matmul, torch.matmul, Tensor.matmul, Tensor.__matmul__),
    **_whole(
        aten.scaled_dot_product_attention.default, _is_attention, F.scaled_dot_product_attention, casts=("attn_mask",)
    ),
    **RECURRENT_OPS,
}


def is_idle_dropout(func: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    """Eager's then returns its very input. In an export, or with symbolic sizes, the fake one returns a copy."""
    if func not in (F.dropout, torch.dropout, aten.dropout, aten.dropout.default) or not args:
        return False
    given = dict(zip(("input", "p", "train"), args, strict=False)) | kwargs
    rate, training = given.get("p", 0.5), given.get("train", given.get("training", True))
    return type(rate) in (int, float) and (rate == 0 or (training is False and 0 <= rate <= 1))
