"""What shows of the fast paths that PyTorch's attention layers take in eager inference, and never in a trace.

Self-attention gives a contiguous result there, and an encoder gives zeros at padded positions.
"""

from __future__ import annotations

import copy
import inspect
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import ExportedProgram

from fxdnn.frontend import torch_internals as internals

torch.library.define("fxdnn::contiguous_if_same", "(Tensor result, Tensor[] operands) -> Tensor")
torch.library.register_fake("fxdnn::contiguous_if_same", lambda result, operands: torch.empty_like(result))
CONTIGUOUS_IF_SAME = torch.ops.fxdnn.contiguous_if_same.default
"""Stands in an export until it is imported for a call, which may pass one tensor for several arguments."""


def _zero_padding(output: Tensor, mask: Tensor) -> Tensor:
    """Eager does so only if all padding follows its sequence."""
    padded = mask != 0
    all_follows = ((padded.cumsum(1) > 0) == padded).all()
    return output.masked_fill((padded & all_follows).unsqueeze(-1), 0)


def _drops_padding(encoder: nn.TransformerEncoder) -> bool:
    enabled = torch.backends.mha.get_fastpath_enabled() and getattr(encoder, "use_nested_tensor", False)
    return bool(enabled) and not encoder.layers[0].training


def _encoder(forward: Callable[..., Any], self: nn.TransformerEncoder, **given: Any) -> Any:
    padding = given["src_key_padding_mask"]
    if padding is None or given["mask"] is not None or given["src"].dim() != 3 or not _drops_padding(self):
        return forward(self, **given)
    without_norm = copy.copy(self)
    vars(without_norm)["norm"] = None
    output = _zero_padding(forward(without_norm, **given), padding)
    return output if self.norm is None else self.norm(output)


def _attention(forward: Callable[..., Any], self: nn.MultiheadAttention, **given: Any) -> Any:
    result, weights = forward(self, **given)
    query, key, value = operands = [given[name] for name in ("query", "key", "value")]
    masks = (given[name] for name in ("attn_mask", "key_padding_mask"))
    is_fast = (
        torch.backends.mha.get_fastpath_enabled()
        and self.batch_first
        and not (self.training or self.num_heads % 2 or self.add_zero_attn or self.bias_k is not None)
        and all(part is not None and part.dtype == query.dtype for part in (self.in_proj_weight, self.in_proj_bias))
        and not any(mask is not None and mask.is_floating_point() for mask in masks)
        and query.dim() == 3
    )
    if not is_fast:
        return result, weights
    return result.contiguous() if query is key is value else CONTIGUOUS_IF_SAME(result, operands), weights


@contextmanager
def _wrapped(layer: type[nn.Module], wrapper: Callable[..., Any]) -> Iterator[None]:
    original, thread = layer.forward, threading.get_ident()

    @wraps(original)
    def forward(*args: Any, **kwargs: Any) -> Any:
        if threading.get_ident() != thread:
            return original(*args, **kwargs)
        given = inspect.signature(original).bind(*args, **kwargs)
        given.apply_defaults()
        return wrapper(original, **given.arguments)

    try:
        layer.forward = forward
        yield
    finally:
        layer.forward = original


@contextmanager
def fast_path_results() -> Iterator[None]:
    """For `torch.export`."""
    with _wrapped(nn.MultiheadAttention, _attention), _wrapped(nn.TransformerEncoder, _encoder):
        yield


def compared_inputs(program: ExportedProgram, names: Sequence[str]) -> list[list[int]]:
    """The groups of these arguments, by position, for which it matters whether they are one tensor."""
    groups = (node.args[1] for node in program.graph.find_nodes(op="call_function", target=CONTIGUOUS_IF_SAME))
    return [[names.index(node.name) for node in group] for group in groups if all(node.name in names for node in group)]


def zero_padding_in(graph: torch.fx.GraphModule) -> None:
    """For Dynamo's graph, in which an encoder's layers take their own fast path, with the padding as their mask."""
    encoders = {str(id(m)): m for m in internals.dynamo_modules() if isinstance(m, nn.TransformerEncoder)}
    layers: dict[str, list[torch.fx.Node]] = {}
    for node in graph.graph.nodes if encoders else ():
        if internals.is_encoder_layer_with_padding(node):
            for call in node.meta.get("nn_module_stack", ()):
                layers.setdefault(call, []).append(node)
    for call, nodes in layers.items():
        encoder, last = encoders.get(call.partition("@")[0]), nodes[-1]
        if encoder is not None and _drops_padding(encoder) and len(nodes) == len(encoder.layers):
            users = list(last.users)
            with graph.graph.inserting_after(last):
                zeroed = graph.graph.call_function(_zero_padding, (last, last.args[-2]))
            zeroed.meta = dict(last.meta)
            for user in users:
                user.replace_input_with(last, zeroed)
            graph.recompile()
