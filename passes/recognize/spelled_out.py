import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.types import tensor
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.rules import Match, Rule, search
from fxdnn.passes.recognize import activations, bags, normalizations
from fxdnn.passes.recognize.activations import before_widening


def _survives_narrowing(argument: object, op: SignatureOp, dtype: str) -> bool:
    """Whether the op gives the same result when it takes this argument in the narrow dtype."""
    if isinstance(argument, SSAValue):
        return tensor(before_widening(argument)).dtype in (dtype, "bool")
    if not isinstance(argument, int | float):
        return False
    # PyTorch may round a literal to the op's dtype, which a sum or a power can magnify.
    is_exact = not math.isfinite(argument) or (abs(argument) <= 16 and argument * 16 % 1 == 0)
    return is_exact or (op.name not in ("fx.add", "fx.sub", "fx.pow") and 1e-4 < abs(argument) < 6e4)


def _find_widened(cast: fx.CopyOp, effects: Effects) -> Iterator[Match]:
    op, dtype = cast.x.owner, cast.type.dtype
    if dtype not in ("f16", "bf16") or not isinstance(op, fx.PointwiseOp | fx.SoftmaxOp | fx.LayerNormOp):
        return
    arguments = op.values if isinstance(op, fx.PointwiseOp) else op.operands
    if op.type.dtype == "f32" and op.result.has_one_use() and all(_survives_narrowing(a, op, dtype) for a in arguments):
        casts = [value.owner for value in op.operands if before_widening(value) is not value]
        yield Match([op, cast], cast.results, {"op": op}, casts)  # type: ignore[arg-type]


@search(_find_widened, fx.CopyOp)
def widened_op(op: SignatureOp, root: fx.CopyOp) -> Operation:
    """An op in f16 or bf16 computes in f32 by itself."""
    narrow = {name: before_widening(value) for name, value in op.arguments.items() if isinstance(value, SSAValue)}
    return op.changed(type=root.type, **narrow)


@dataclass(frozen=True)
class Recognize(RulePass):
    """Turns activations, softmax and layer norm that are spelled out in primitive ops into single ops."""

    name = "fx-recognize"

    strict_nan: bool = False
    """Makes `spelled_gelu` of GELU's formula, since PyTorch's `gelu` may turn infinity into NaN."""

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        return (
            *(activations.spelled_activation(self.strict_nan), activations.leaky_relu, activations.stacked_clamps),
            *(activations.extremum_to_clamp, activations.where_to_clamp, activations.clamp_to_relu),
            *(normalizations.spelled_softmax, normalizations.unshifted_softmax, normalizations.softmax_with_empty_rows),
            *(normalizations.spelled_layer_norm, normalizations.layer_norm_parameter, widened_op, bags.equal_bags),
        )
