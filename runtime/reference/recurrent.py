"""What the recurrent ops compute, on PyTorch's kernels."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fxdnn.dialects import fx
from fxdnn.runtime.reference.eager import runs


@runs(fx.RnnOp)
def _rnn(
    x: Tensor, states: Sequence[Tensor], weights: Sequence[Sequence[Tensor]], cell: str, bidirectional: bool, out: Any
) -> Any:
    flat, layers = [weight for own in weights for weight in own], len(weights) // (1 + bidirectional)
    initial, has_biases = states if cell == "lstm" else states[0], len(weights[0]) >= 4
    return getattr(torch, cell)(x, initial, flat, has_biases, layers, 0.0, False, bidirectional, False)


@runs(fx.LstmOp)
def _lstm(
    x: Tensor,
    hidden: Tensor,
    cell: Tensor,
    input_weight: Tensor,
    hidden_weight: Tensor,
    bias: Tensor | None,
    reverse: bool,
    out: Any,
) -> tuple[Tensor, ...]:
    weights = [input_weight, hidden_weight, *(() if bias is None else (bias, torch.zeros_like(bias)))]
    steps, hidden, cell = _rnn(x.flip(0) if reverse else x, (hidden[None], cell[None]), [weights], "lstm", False, out)
    return steps.flip(0) if reverse else steps, hidden[0], cell[0]


def _step(cell: str, given: Tensor, own: Tensor, state: Tensor) -> list[Tensor]:
    if cell == "lstm":
        enter, forget, candidate, leave = (given + own).chunk(4, 1)
        state = forget.sigmoid() * state + enter.sigmoid() * candidate.tanh()
        return [leave.sigmoid() * state.tanh(), state]
    if cell == "gru":
        reset, update, _ = (given + own).sigmoid().chunk(3, 1)
        candidate = (given.chunk(3, 1)[2] + reset * own.chunk(3, 1)[2]).tanh()
        return [(state - candidate) * update + candidate]
    return [(given + own).tanh() if cell == "rnn_tanh" else (given + own).relu()]


@runs(fx.RecurrenceOp)
def _recurrence(
    x: Tensor, states: Sequence[Tensor], weight: Tensor, bias: Tensor | None, cell: str, reverse: bool, out: Any
) -> list[Tensor]:
    if not len(x):
        raise RuntimeError("a recurrent layer needs at least one step")
    wide, steps = torch.promote_types(x.dtype, torch.float32), x.new_empty(out.shape)
    weight, bias = weight.flatten(0, 1).to(wide), None if bias is None else bias.to(wide)
    for time in reversed(range(len(x))) if reverse else range(len(x)):
        own = F.linear(states[0].to(wide), weight, bias)
        states = [state.to(x.dtype) for state in _step(cell, x[time].to(wide), own, states[-1].to(wide))]
        steps[time] = states[0]
    return [steps, *states]
