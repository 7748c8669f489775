"""Splits a recurrent stack into layers, and each into one product for all its inputs and the steps that remain."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.fx.weight_only import PRODUCT_DTYPES
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.lowering.context import is_plannable
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.rules import Decline, Match, Rule, search


def _result_types(x: SSAValue, states: Sequence[SSAValue]) -> list[TensorType]:
    state = tensor(states[0]).dense()
    return [TensorType.of(state.dtype, (tensor(x).shape[0], *state.shape)), *[state] * len(states)]


def _in_steps(
    x: SSAValue, states: Sequence[SSAValue], weights: Sequence[SSAValue | None], cell: str, reverse: bool
) -> Operation:
    input_weight, hidden_weight, input_bias, hidden_bias = (*weights, None, None)[:4]
    assert input_weight and hidden_weight
    # The product takes its rows as they lie, and the steps read any layout.
    order = (1, 0, 2) if tensor(x).order == (1, 0, 2) else (0, 1, 2)
    gates = fx.permute(fx.linear(fx.permute(x, order), input_weight, input_bias), order)
    size = tensor(hidden_weight).shape[1]
    weight = fx.reshape(hidden_weight, (fx.GATES[cell], size, size))
    types = _result_types(x, states)
    return fx.RecurrenceOp(gates, states, weight, hidden_bias, cell=cell, reverse=reverse, type=types)


def _layer(stack: fx.RnnOp, x: SSAValue, number: int, reverse: bool) -> Operation:
    states = [fx.reshape(fx.narrow(state, 0, number, 1), tensor(state).shape[1:]) for state in stack.states]
    weights = stack.weights[number]
    if stack.cell != "lstm":
        return _in_steps(x, states, weights, stack.cell, reverse)
    bias = fx.pointwise("add", *weights[2:]) if stack.has_biases else None
    return fx.LstmOp(x, *states, *weights[:2], bias, reverse=reverse, type=_result_types(x, states))


def _obstacle(x: SSAValue, states: Sequence[SSAValue], weights: Sequence[SSAValue]) -> Decline | None:
    if tensor(x).dtype not in PRODUCT_DTYPES or any(tensor(weight).symbols for weight in weights):
        return Decline("only layers of known widths in f32, bf16 or f16 are split")
    if not all(is_plannable(tensor(value)) for value in (x, *states)):
        return Decline("a tensor is empty, or its size depends on data")
    if {tensor(state).shape[-2:] for state in states} != {(tensor(x).shape[1], tensor(weights[1]).shape[1])}:
        return Decline("its symbolic sizes are not known to agree")
    return None


def _joined(parts: Sequence[SSAValue], dim: int) -> SSAValue:
    return parts[0] if len(parts) == 1 else fx.concat(parts, dim)


def _alone(op: Operation, effects: Effects) -> list[Match]:
    return [Match([op], op.results)]


@search(_alone, fx.LstmOp)
def split_lstm(root: fx.LstmOp) -> Operation | Decline:
    states, weights = (root.hidden, root.cell), (root.input_weight, root.hidden_weight)
    if root.type.dtype != "f32":
        return Decline("oneDNN keeps the gates of a narrow LSTM in f32")
    return _obstacle(root.x, states, weights) or _in_steps(root.x, states, (*weights, root.bias), "lstm", root.reverse)


@dataclass(frozen=True)
class SplitRecurrent(RulePass):
    """Turns each layer and direction of an `fx.rnn` into a linear and an `fx.recurrence`, or into an `fx.lstm`."""

    name = "fx-split-recurrent"

    generated_kernels: bool = True
    """Whether a kernel will run `fx.recurrence`. If not, only an LSTM is split, into the layers that oneDNN takes."""

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        @search(_alone, fx.RnnOp)
        def split_rnn(root: fx.RnnOp) -> list[SSAValue] | Decline:
            if root.has_projections:
                return Decline("an LSTM with projections runs on PyTorch's kernel")
            if root.cell != "lstm" and not self.generated_kernels:
                return Decline("generated kernels are off")
            if obstacle := _obstacle(root.x, root.states, [weight for own in root.weights for weight in own]):
                return obstacle
            x, directions, layers = root.x, 1 + root.bidirectional, []
            for first in range(0, len(root.weights), directions):
                layers += [_layer(root, x, first + n, reverse=n == 1) for n in range(directions)]
                x = _joined([layer.results[0] for layer in layers[first:]], 2)
            by_state = zip(*(layer.results[1:] for layer in layers), strict=True)
            return [x, *(_joined([fx.reshape(v, (1, *tensor(v).shape)) for v in last], 0) for last in by_state)]

        return [split_rnn, *[split_lstm] * self.generated_kernels]
