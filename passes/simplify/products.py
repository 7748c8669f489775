from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.utils.exceptions import PassFailedException

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.sizes import Size, product
from fxdnn.dialects.support.strides import channels_last_order
from fxdnn.dialects.support.types import FLOATS, TensorType, tensor
from fxdnn.dialects.support.windows import shortened
from fxdnn.passes.analysis.channels import all_constant, channel_axis
from fxdnn.passes.analysis.views import Arrangement, trace
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.patterns import X, ops
from fxdnn.passes.engine.rules import Decline, Match, Rule, rule, search

_MAX_BATCH_AXES = 4


def _find_flat_batch(matmul: fx.MatmulOp, effects: Effects) -> Iterator[Match]:
    """Finds batch axes that were merged only for the product's sake, by the reshape after it or a copy before."""
    operands = [trace(value, effects) for value in matmul.operands]
    through = [op for operand in operands for op in operand.ops]
    batch, matrix = matmul.type.shape[:-2], matmul.type.shape[-2:]
    choices: list[tuple[Sequence[Size], fx.MatmulOp | fx.ReshapeOp]] = []
    user = matmul.result.get_user_of_unique_use()
    was_flattened = any(isinstance(op, fx.ReshapeOp) for op in through)
    if was_flattened and isinstance(user, fx.ReshapeOp) and user.type.shape[-2:] == matrix:
        choices.append((user.type.shape[:-2], user))
    for operand in operands:
        if any(isinstance(op, fx.CopyOp) for op in operand.ops) and any(len(runs) > 1 for runs in operand.axes[:-2]):
            spread = operand.expanded((*batch, *operand.shape[-2:])) or operand
            choices.append(([size for runs in spread.axes[:-2] for size in [run.size for run in runs] or [1]], matmul))
    for finer, last in choices:
        spreads = [operand.expanded((*batch, *operand.shape[-2:])) for operand in operands]
        a, b = (spread and spread.reshaped((*finer, *spread.shape[-2:])) for spread in spreads)
        if a and b and len(batch) < len(finer) <= _MAX_BATCH_AXES:
            members = [matmul] if last is matmul else [matmul, last]
            yield Match(members, last.results, {"matmul": matmul, "a": a, "b": b}, through)
            return


def _unexpanded(a: Arrangement, b: Arrangement) -> tuple[Arrangement, Arrangement]:
    """The operands without the repeats that a product's own broadcasting gives."""
    batch = range(len(a.axes) - 2)
    b = b.unexpanded(axis for axis in batch if a.axes[axis])
    return a.unexpanded(axis for axis in batch if b.axes[axis]), b


@search(_find_flat_batch, fx.MatmulOp)
def unflatten_batch(matmul: fx.MatmulOp, a: Arrangement, b: Arrangement, root: fx.ReshapeOp) -> SSAValue:
    result = TensorType.of(matmul.type.dtype, (*a.shape[:-1], b.shape[-1]))
    left, right = _unexpanded(a, b)
    return fx.reshape(fx.MatmulOp(left.build(), right.build(), type=result).result, root.type.shape)


def _find_expanded(matmul: fx.MatmulOp, effects: Effects) -> Iterator[Match]:
    before = trace(matmul.a, effects), trace(matmul.b, effects)
    changes = {name: new for name, old, new in zip("ab", before, _unexpanded(*before), strict=True) if new != old}
    if changes:
        yield Match([matmul], matmul.results, {"changes": changes}, [op for new in changes.values() for op in new.ops])


@search(_find_expanded, fx.MatmulOp)
def expand_into_matmul(root: fx.MatmulOp, changes: dict[str, Arrangement]) -> Operation:
    return root.changed(type=root.type, **{name: operand.build() for name, operand in changes.items()})


def _pads_with_zeros(pad: fx.PadOp) -> bool | Decline:
    if any(pad.before[:2] + pad.after[:2]):
        return False
    return pad.value == 0 or Decline(f"the padding is {pad.value}, and a conv pads with zeros")


@rule(ops.conv(ops.pad(X).named("pad").shared()), guard=_pads_with_zeros)
def pad_into_conv(x: SSAValue, pad: fx.PadOp, root: fx.ConvOp) -> Operation | Decline:
    if 0 in tensor(x).shape[2:]:
        return Decline("a convolution cannot take an empty image")
    window: dict[str, Sequence[int]] = dict(root.window())
    for name, amounts in (("pad_before", pad.before), ("pad_after", pad.after)):
        window[name] = [own + more for own, more in zip(window[name], amounts[2:], strict=True)]
    return root.changed(type=root.type, x=x, **shortened(window))


def _sums_one_term(root: fx.MatmulOp | fx.LinearOp) -> bool:
    return tensor(root.operands[0]).shape[-1] == 1 and root.type.dtype in FLOATS and not root.uncast_operands()


@rule(ops.matmul() | ops.linear(), guard=_sums_one_term)
def outer_product(root: fx.MatmulOp | fx.LinearOp) -> SSAValue:
    if isinstance(root, fx.MatmulOp):
        return fx.pointwise("mul", root.a, root.b)
    result = fx.pointwise("mul", root.x, fx.reshape(root.weight, root.type.shape[-1:]))
    return result if root.bias is None else fx.pointwise("add", result, root.bias)


def _tiles_its_input(conv: fx.ConvOp) -> bool:
    """Whether the windows lie side by side, so that each element is read once at most."""
    weight = tensor(conv.weight)
    is_plain = conv.groups == 1 and not any(conv.pad_before + conv.pad_after) and set(conv.dilation) <= {1}
    return is_plain and conv.window()["stride"] == weight.shape[2:] and 0 not in (*conv.type.shape, *weight.shape)


def _as_linear(conv: fx.ConvOp) -> SSAValue:
    batch, channels, *places = conv.type.shape
    kernel, x, rank = conv.window()["stride"], conv.x, conv.type.rank
    for axis, (count, taps) in enumerate(zip(places, kernel, strict=True), 2):
        if taps > 1 and tensor(x).shape[axis] != count * taps:
            x = fx.narrow(x, axis, 0, count * taps)
    if set(kernel) == {1}:
        rows = fx.permute(x, channels_last_order(rank))
    else:
        tiles = fx.reshape(x, (*tensor(x).shape[:2], *(n for pair in zip(places, kernel, strict=True) for n in pair)))
        rows = fx.permute(tiles, (0, *range(2, 2 * rank - 2, 2), *range(1, 2 * rank - 2, 2)))
    features = product(tensor(conv.weight).shape[1:])
    linear = fx.LinearOp(
        *(fx.reshape(rows, (batch, *places, features)), fx.reshape(conv.weight, (channels, features)), conv.bias),
        type=TensorType.of(conv.type.dtype, (batch, *places, channels)),
    )
    return fx.permute(linear.result, (0, rank - 1, *range(1, rank - 1)))


@rule(ops.conv(), guard=lambda root: _tiles_its_input(root) and set(root.stride) <= {1})
def pointwise_conv(root: fx.ConvOp) -> SSAValue:
    return _as_linear(root)


@rule(ops.conv(), guard=lambda root: _tiles_its_input(root) and not set(root.stride) <= {1})
def patch_conv(root: fx.ConvOp) -> SSAValue:
    return _as_linear(root)


def _padded(value: SSAValue, amounts: dict[int, int]) -> SSAValue:
    source = tensor(value)
    after = [amounts.get(axis, 0) for axis in range(source.rank)]
    result = TensorType.of(source.dtype, [size + more for size, more in zip(source.shape, after, strict=True)])
    pad = fx.PadOp(value, before=[0] * source.rank, after=after, type=result.dense(source.order))
    return pad.result if any(after) else value


def pad_channels(multiple: int) -> Rule:
    def missing(layer: fx.ConvOp | fx.LinearOp) -> list[int]:
        return [-size % multiple if isinstance(size, int) else 0 for size in tensor(layer.weight).shape[:2]]

    def is_odd(root: fx.ConvOp | fx.LinearOp, effects: Effects) -> bool | Decline:
        if not any(missing(root)):
            return False
        return all_constant(effects, root.weight, root.bias) or Decline("the weights would be padded on every call")

    @rule(ops.conv(groups=1) | ops.linear(), guard=is_odd)
    def pad_channels(root: fx.ConvOp | fx.LinearOp) -> SSAValue:
        (outputs, inputs), axis, shape = missing(root), channel_axis(root), list(root.type.shape)
        shape[axis] += outputs
        wide = root.changed(
            x=_padded(root.x, {axis: inputs}),
            weight=_padded(root.weight, {0: outputs, 1: inputs}),
            bias=root.bias and _padded(root.bias, {0: outputs}),
            type=TensorType.of(root.type.dtype, shape).dense(root.type.order),
        )
        return fx.narrow(wide.result, axis, 0, root.type.shape[axis]) if outputs else wide.result

    return pad_channels


@dataclass(frozen=True)
class SimplifyProducts(RulePass):
    """Folds expands, flattened batches and zero padding into matmuls and convs, and rewrites special shapes."""

    name = "fx-simplify-products"

    pointwise_convs: bool = False
    """Whether a 1x1 conv of stride 1 becomes a linear on the channels-last view."""
    patch_convs: bool = False
    """Whether a conv whose kernel equals its stride, such as a patch embedding, becomes a linear."""
    pad_to: int = 0
    """Pads the channels of convs and the features of linears with zeros to a multiple of this. 0 pads nothing."""

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        if self.pad_to < 0:
            raise PassFailedException(f"{self.name}: pad_to must be 0 or more, not {self.pad_to}")
        return (
            *(unflatten_batch, expand_into_matmul, pad_into_conv, outer_product),
            *[pointwise_conv] * self.pointwise_convs,
            *[patch_conv] * self.patch_convs,
            *([pad_channels(self.pad_to)] if self.pad_to else []),
        )
