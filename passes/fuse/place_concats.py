from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.utils.exceptions import PassFailedException

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.sizes import Size, product, quotient
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.passes.analysis.views import MAX_CHAIN
from fxdnn.passes.engine.driver import RulePass
from fxdnn.passes.engine.patterns import ops
from fxdnn.passes.engine.rules import Match, Rule, rule, search
from fxdnn.passes.simplify.concats import MAX_PARTS


def _can_be_placed(value: SSAValue, effects: Effects) -> bool:
    """Whether the value is, up to reshapes and permutes, all of a new tensor that nothing else uses."""
    for _ in range(MAX_CHAIN):
        if not (value.has_one_use() and isinstance(view := value.owner, fx.ReshapeOp | fx.PermuteOp)):
            break
        value = view.x
    is_new = effects.is_local(value) and not (effects.is_constant(value) or effects.is_pinned(value))
    return is_new and value.has_one_use() and not isinstance(value.owner, fx.ViewOp)


def _views(concat: fx.ConcatOp, kind: type[fx.ViewOp], effects: Effects) -> list[fx.ViewOp]:
    """The views in front of the parts that can be placed, if they all have one. Other parts are copied anyway."""
    owners = [part.owner for part in concat.operands if _can_be_placed(part, effects)]
    views = [owner for owner in owners if isinstance(owner, kind)]
    return views if len(views) == len(owners) and concat.type.numel != 0 else []


def _find_permutes(concat: fx.ConcatOp, effects: Effects) -> Iterator[Match]:
    views = _views(concat, fx.PermuteOp, effects)
    if len(orders := {view.argument("dims") for view in views}) == 1:
        yield Match([*views, concat], concat.results, {"dims": orders.pop()})


def _sources(match: Match) -> dict[SSAValue, SSAValue]:
    return {view.results[0]: view.operands[0] for view in match.ops[:-1]}


@search(_find_permutes, fx.ConcatOp)
def concat_of_permutes(root: fx.ConcatOp, dims: Sequence[int], match: Match) -> SSAValue:
    back, sources, result = [dims.index(axis) for axis in range(len(dims))], _sources(match), root.type
    parts = [sources.get(part) or fx.permute(part, back) for part in root.operands]
    type = TensorType.of(result.dtype, [result.shape[axis] for axis in back], [result.strides[axis] for axis in back])
    return fx.permute(fx.ConcatOp(parts, dim=dims[root.dim], type=type).result, dims)


def _find_reshapes(concat: fx.ConcatOp, effects: Effects) -> Iterator[Match]:
    views = _views(concat, fx.ReshapeOp, effects) if concat.type.is_contiguous else []
    shapes, outer = [tensor(view.x).shape for view in views], product(concat.type.shape[: concat.dim])
    for dim in range(len(shapes[0])) if shapes else ():
        before, after = shapes[0][:dim], shapes[0][dim + 1 :]
        if product(before) == outer and all(
            len(s) > dim and (s[:dim], s[dim + 1 :]) == (before, after) for s in shapes
        ):
            lengths = [quotient(tensor(part).numel, product(before + after)) for part in concat.operands]
            if None not in lengths:
                captures = {"dim": dim, "shapes": [(*before, length, *after) for length in lengths]}
                yield Match([*views, concat], concat.results, captures)
                return


@search(_find_reshapes, fx.ConcatOp)
def concat_of_reshapes(root: fx.ConcatOp, dim: int, shapes: list[Sequence[Size]], match: Match) -> SSAValue:
    sources = _sources(match)
    parts = [sources.get(part) or fx.reshape(part, shape) for part, shape in zip(root.operands, shapes, strict=True)]
    return fx.reshape(fx.concat(parts, dim), root.type.shape)


def divide_concat(max_parts: int) -> Rule:
    @rule(ops.concat(), guard=lambda root: len(root.operands) > max_parts)
    def divide_concat(root: fx.ConcatOp) -> Operation:
        def joined(parts: Sequence[SSAValue]) -> SSAValue:
            shape = list(root.type.shape)
            shape[dim] = sum(tensor(part).shape[dim] for part in parts)
            type = TensorType.of(root.type.dtype, shape).dense(root.type.order)
            return parts[0] if len(parts) == 1 else fx.ConcatOp(parts, dim=dim, type=type).result

        parts, dim = root.parts, root.dim
        return root.changed(parts=[joined(parts[at : at + max_parts]) for at in range(0, len(parts), max_parts)])

    return divide_concat


@dataclass(frozen=True)
class PlaceConcats(RulePass):
    """Moves views from the parts of a concat to its result, so that producers can write straight into it.

    It also divides concats of very many parts.
    """

    name = "fx-place-concats"

    max_parts: int = MAX_PARTS
    """A concat of more parts becomes a concat of concats."""

    def rules(self, module: ModuleOp) -> Sequence[Rule]:
        if self.max_parts < 2:
            raise PassFailedException(f"{self.name}: max_parts must be 2 or more, not {self.max_parts}")
        return concat_of_permutes, concat_of_reshapes, divide_concat(self.max_parts)
