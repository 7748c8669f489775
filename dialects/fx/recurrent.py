"""Recurrent layers: a whole stack as PyTorch has it, and the part of one layer that must go step by step."""

import math
from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition

from fxdnn.dialects.fx.layers import require_shape
from fxdnn.dialects.support import flop_counts
from fxdnn.dialects.support.base import BOOL, TENSOR, Param, SignatureOp, one_of, option, require
from fxdnn.dialects.support.sizes import Bindings
from fxdnn.dialects.support.strides import Sizes
from fxdnn.dialects.support.types import FLOATS, tensor

GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}
"""For each kind of cell, by the name of PyTorch's op."""


class RecurrentOp(SignatureOp):
    RESULTS: ClassVar[int | None] = None
    x = Param(TENSOR)
    states = Param(TENSOR.list())
    cell = option(one_of(*GATES))

    def check_states(self, rank: int) -> None:
        count = 2 if self.cell == "lstm" else 1
        require(
            len(self.states) == len(self.results) - 1 == count, f"takes {count} state(s), and gives one result more"
        )
        dtypes = {tensor(value).dtype for value in (*self.operands, *self.results)}
        require(len(dtypes) == 1 and dtypes <= FLOATS, "takes one float dtype")
        has_axes = tensor(self.x).rank == 3 and all(tensor(state).rank == rank for state in self.states)
        require(has_axes, f"takes [time, batch, features], and states with {rank} axes")
        for first, last in zip(self.states, self.results[1:], strict=True):
            require_shape("state", last, *tensor(first).shape)


@irdl_op_definition
class RnnOp(RecurrentOp):
    """An `nn.LSTM`, `nn.GRU` or `nn.RNN` over `[time, batch, features]`, with all its layers and directions.

    `states` are the hidden state and an LSTM's cell state, each `[layers * directions, batch, hidden]`. `weights` has a
    list for each layer and direction, in PyTorch's order. It returns every step's output, and the last states.
    """

    name = "fx.rnn"
    weights = Param(TENSOR.list().list())
    bidirectional = option(BOOL, False)

    @property
    def has_biases(self) -> bool:
        return len(self.weights[0]) >= 4

    @property
    def has_projections(self) -> bool:
        return len(self.weights[0]) % 2 == 1

    def flops(self, sizes: Bindings) -> int:
        _, x, *others = flop_counts.shapes(self, sizes)
        return 2 * math.prod(x[:2]) * sum(math.prod(shape) for shape in others if len(shape) == 2)

    def check(self) -> None:
        self.check_states(3)
        weights, directions = self.weights, 1 + self.bidirectional
        require(weights and len(weights) % directions == 0, "needs weights for each layer and direction")
        lengths = {len(own) for own in weights}
        allowed = {2, 3, 4, 5} if self.cell == "lstm" else {2, 4}
        require(
            len(lengths) == 1 and lengths <= allowed, "each has two weights, and all the same biases and projection"
        )
        time, batch, features = tensor(self.x).shape
        outputs, size = (tensor(self.states[n]).shape[2] for n in (0, -1))
        for state, width in zip(self.states, (outputs, size if self.has_projections else outputs), strict=False):
            require_shape("state", state, len(weights), batch, width)
        rows = GATES[self.cell] * size
        for number, own in enumerate(weights):
            shapes = [(rows, features if number < directions else directions * outputs), (rows, outputs)]
            others = [*[(rows,)] * (2 * self.has_biases), *[(outputs, size)] * self.has_projections]
            for weight, shape in zip(own, [*shapes, *others], strict=True):
                require_shape("weights", weight, *shape)
        require_shape("result", self.result, time, batch, directions * outputs)


@irdl_op_definition
class RecurrenceOp(RecurrentOp):
    """The steps of one recurrent layer in one direction, from the states `[batch, hidden]`.

    `x` is `[time, batch, gates * hidden]`: the layer's input times its weight. `weight`, as `[gates, hidden, hidden]`,
    and `bias` apply to the hidden state. A step in f16 or bf16 is computed in f32, and its states are rounded.
    """

    name = "fx.recurrence"
    weight = Param(TENSOR)
    bias = Param(TENSOR.or_none(), None)
    reverse = option(BOOL, False)

    @property
    def shapes(self) -> Sequence[tuple[str, SSAValue | None, Sizes]]:
        """What shape each operand and result must have."""
        (time, batch, _), size, gates = tensor(self.x).shape, tensor(self.states[0]).shape[1], GATES[self.cell]
        return [
            ("x", self.x, (time, batch, gates * size)),
            *(("state", state, (batch, size)) for state in (*self.states, *self.results[1:])),
            ("weight", self.weight, (gates, size, size)),
            ("bias", self.bias, (gates * size,)),
            ("result", self.result, (time, batch, size)),
        ]

    def flops(self, sizes: Bindings) -> int:
        result, x, *_ = flop_counts.shapes(self, sizes)
        return 2 * math.prod(x) * result[2]

    def check(self) -> None:
        self.check_states(2)
        for name, value, shape in self.shapes:
            require_shape(name, value, *shape)
