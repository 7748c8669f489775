"""Spells out the layers that Dynamo records as one op of PyTorch's, in which their padding could not be skipped."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fxdnn.frontend import torch_internals as internals


def _attend(x: Tensor, heads: int, weights: Sequence[Tensor], padding: Tensor) -> tuple[Tensor, Tensor]:
    query, key, value = F.linear(x, *weights[:2]).unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    scores = query @ key.mT * query.shape[3] ** -0.5
    probabilities = scores.masked_fill(padding.bool()[:, None, None], -torch.inf).softmax(3)
    return F.linear((probabilities @ value).transpose(1, 2).flatten(2), *weights[2:]), probabilities


def _self_attention(x: Tensor, *args: Any) -> tuple[Tensor, Tensor | None]:
    _, _, _, heads, *weights, padding, needs_weights, averages, _ = args
    result, probabilities = _attend(x, heads, weights, padding)
    return result, None if not needs_weights else probabilities.mean(1) if averages else probabilities


def _encoder_layer(x: Tensor, width: int, heads: int, *args: Any) -> Tensor:
    (uses_gelu, norm_first, eps), padding = args[4:7], args[-2]

    def feed_forward(x: Tensor) -> Tensor:
        return F.linear((F.gelu if uses_gelu else F.relu)(F.linear(x, *args[11:13])), *args[13:15])

    for step, norm in (lambda x: _attend(x, heads, args[:4], padding)[0], args[7:9]), (feed_forward, args[9:11]):
        if norm_first:
            x = x + step(F.layer_norm(x, [width], norm[0], norm[1], eps))
        else:
            x = F.layer_norm(x + step(x), [width], norm[0], norm[1], eps)
    return x.contiguous()


def _unless_autocast(spelled: Callable[..., Any], fused: Any) -> Callable[..., Any]:
    """Autocast treats the steps otherwise than the whole."""
    return lambda *args: (fused if torch.is_autocast_enabled("cpu") else spelled)(*args)


def spell_out_padded_layers(graph: torch.fx.GraphModule) -> None:
    for node in graph.graph.nodes:
        if internals.is_encoder_layer_with_padding(node):
            node.target = _unless_autocast(_encoder_layer, node.target)
        elif internals.is_self_attention_with_padding(node):
            node.target = _unless_autocast(_self_attention, node.target)
    graph.recompile()
