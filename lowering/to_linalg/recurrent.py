"""Recurrent layers, as an `scf.for` over time."""

from collections.abc import Sequence
from typing import Any

from xdsl.ir import SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.pointwise import FUNCTIONS
from fxdnn.dialects.support.sizes import quotient
from fxdnn.lowering.to_linalg.builder import Builder, Tensor, converts, wide
from fxdnn.lowering.to_linalg.functions import Body, sigmoid, tanh
from fxdnn.lowering.to_linalg.layers import linear


def _step(b: Builder, cell: str, given: Tensor, own: Tensor, state: Tensor) -> list[Tensor]:
    """The next states, from the gates' sums over the input and over the hidden state."""
    size = quotient(given.shape[1], fx.GATES[cell])
    assert size is not None

    def gate(number: int, function: Body, *others: Tensor) -> Tensor:
        parts = (b.slice(sums, 1, size * number, size) for sums in (given, own))
        return b.map(own.dtype, state.shape, function, *parts, *others)

    def new(body: Body, *inputs: Tensor) -> Tensor:
        return b.map(state.dtype, state.shape, body, *inputs)

    if cell == "lstm":
        enter, forget, leave = (gate(number, lambda x, h: sigmoid(x + h)) for number in (0, 1, 3))
        state = new(lambda f, c, i, g: f * c + i * g, forget, state, enter, gate(2, lambda x, h: tanh(x + h)))
        return [new(lambda o, c: o * tanh(c), leave, state), state]
    if cell == "gru":
        reset, update = (gate(number, lambda x, h: sigmoid(x + h)) for number in (0, 1))
        return [new(lambda h, n, z: (h - n) * z + n, state, gate(2, lambda x, h, r: tanh(x + r * h), reset), update)]
    activation = tanh if cell == "rnn_tanh" else FUNCTIONS["relu"].emit
    return [new(lambda x, h: activation(x + h), given, own)]


def _steps(
    b: Builder, cell: str, x: Tensor, states: Sequence[Tensor], weights: Sequence[Any], reverse: bool
) -> list[Tensor]:
    """Every step's output, and the last states. The weights are the hidden state's, its bias and a projection."""
    (weight, bias, projection), time = weights, x.shape[0]

    def turn(index: SSAValue, outputs: Tensor, *states: Tensor) -> list[Tensor]:
        index = b.apply("arith.subi", b.sizes.of(time - 1), index) if reverse else index
        given = b.reshape(b.slice(x, 0, index, 1), x.shape[1:])
        hidden, *rest = _step(b, cell, given, linear(b, states[0], weight, bias, wide(x.dtype)), states[-1])
        hidden = hidden if projection is None else linear(b, hidden, projection, None, hidden.dtype)
        return [b.with_slice(outputs, b.reshape(hidden, (1, *hidden.shape)), 0, index), hidden, *rest]

    return b.loop(time, [b.empty(states[0].dtype, (time, *states[0].shape)), *states], turn)


@converts(fx.RecurrenceOp)
def _recurrence(
    b: Builder, op: Any, x: Tensor, states: Sequence[Tensor], weight: Tensor, bias: Any, cell: str, reverse: bool
) -> list[Tensor]:
    matrix = b.reshape(weight, (weight.shape[0] * weight.shape[1], weight.shape[2]))
    return _steps(b, cell, x, states, (matrix, bias, None), reverse)


@converts(fx.LstmOp)
def _lstm(b: Builder, op: fx.LstmOp, x: Tensor, hidden: Tensor, cell: Tensor, **others: Any) -> list[Tensor]:
    gates = linear(b, x, others["input_weight"], others["bias"], wide(x.dtype))
    return _steps(b, "lstm", gates, (hidden, cell), (others["hidden_weight"], None, None), op.reverse)


@converts(fx.RnnOp)
def _rnn(
    b: Builder, op: fx.RnnOp, x: Tensor, states: Sequence[Tensor], weights: Any, cell: str, bidirectional: bool
) -> list[Tensor]:
    layers, directions = [], 1 + bidirectional
    for number, own in enumerate(weights):
        input_bias, hidden_bias = own[2:4] if op.has_biases else (None, None)
        first = [b.reshape(b.slice(state, 0, number, 1), state.shape[1:]) for state in states]
        hidden_weights = (own[1], hidden_bias, own[-1] if op.has_projections else None)
        gates = linear(b, x, own[0], input_bias, wide(x.dtype))
        layers.append(_steps(b, cell, gates, first, hidden_weights, reverse=number % directions == 1))
        if len(layers) % directions == 0:
            x = b.concat([layer[0] for layer in layers[-directions:]], 2)
    by_state = zip(*(layer[1:] for layer in layers), strict=True)
    return [x, *(b.concat([b.reshape(state, (1, *state.shape)) for state in last], 0) for last in by_state)]
