"""Keeps channels-last the images that a forward graph saves for its backward graph. No user sees their strides."""

from typing import Any

import torch
from functorch.compile import default_partition  # type: ignore[import-untyped]
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import MAIN, argument_names, functions, returned
from fxdnn.dialects.support.blocks import stamp_phases
from fxdnn.dialects.support.types import tensor
from fxdnn.frontend.importer.builder import Result
from fxdnn.frontend.importer.graphs import Imported

_SAME_TENSOR = (torch.ops.aten.detach.default, torch.ops.aten.alias.default)


def _ignores_strides(op: Operation) -> bool:
    if isinstance(op, fx.CallOp):
        return op.target in fx.KEEP_CHANNELS_LAST
    kinds = fx.PointwiseOp | fx.ReductionOp | fx.CopyOp | fx.PoolOp | fx.ConvolutionBase | fx.ConvWeightGradientOp
    return isinstance(op, kinds | fx.ConcatOp)


def _make_channels_last(value: SSAValue) -> None:
    """Changes the type of a value that is never written. Users that could tell get a copy with the old strides."""
    old = tensor(value)
    if old == old.channels_last():
        return
    while same := [u.operation for u in value.uses if isinstance(u.operation, fx.ViewOp) and _is_identity(u.operation)]:
        for view in same:
            Rewriter.replace_op(view, [], [value])
    value = Rewriter.replace_value_with_new_type(value, old.channels_last())
    for use in list(value.uses):
        user = use.operation
        if user.next_op is not None and not _ignores_strides(user):
            copy = fx.CopyOp(value, type=old)
            copy.location = user.location
            Rewriter.insert_op(copy, InsertPoint.before(user))
            user.operands[use.index] = copy.result


def _is_identity(view: fx.ViewOp) -> bool:
    return isinstance(view, fx.ReshapeOp) and view.type == view.x.type and not _is_returned(view.result)


def _is_returned(value: SSAValue) -> bool:
    return any(use.operation.next_op is None for use in value.uses)


class SavedImages:
    """For one graph that needs gradients. AOTAutograd calls `partition` before it has either part compiled."""

    def __init__(self) -> None:
        self._saved: dict[int, str] = {}
        """The backward graph's name for each output of the forward graph that only it reads."""
        self._moved: set[str] = set()

    def partition(self, joint: torch.fx.GraphModule, inputs: Any, *, num_fwd_outputs: int, **options: Any) -> Any:
        forward, backward = default_partition(joint, inputs, num_fwd_outputs=num_fwd_outputs, **options)
        end = forward.graph.output_node()
        outputs = list(end.args[0])
        for index in range(num_fwd_outputs, len(outputs)):
            node = outputs[index]
            while node.target in _SAME_TENSOR:
                node = node.args[0]
            if node.op != "placeholder" and node not in outputs[:num_fwd_outputs]:
                self._saved[index], outputs[index] = outputs[index].name, node
        end.args = (tuple(outputs),)
        forward.recompile()
        return forward, backward

    def save(self, forward: Imported) -> None:
        main = functions(forward.module)[MAIN]
        block, effects = main.body.block, Effects(main.body.block)
        images: set[SSAValue] = set()
        for op in filter(_ignores_strides, block.ops):
            if isinstance(op, fx.ConvolutionBase) or not images.isdisjoint(op.operands):
                images.update(op.results)
        places = {index: leaf.index for index, leaf in enumerate(forward.outputs) if isinstance(leaf, Result)}
        results = returned(block)
        seen = {effects.memory(results[place]) for index, place in places.items() if index not in self._saved}
        chosen = [
            (index, place)
            for index, place in places.items()
            if results[place] in images
            and effects.memory(results[place]) not in seen
            and not effects.is_written(results[place])
        ]
        for index, place in chosen:
            _make_channels_last(returned(block)[place])
            self._moved.add(self._saved[index])
        stamp_phases(block)
        main.update_function_type()

    def restore(self, backward: Imported) -> None:
        main = functions(backward.module)[MAIN]
        effects = Effects(main.body.block)
        pairs = zip(argument_names(main), main.args, strict=True)
        for argument in [value for name, value in pairs if name in self._moved and not effects.is_pinned(value)]:
            _make_channels_last(argument)
        stamp_phases(main.body.block)
        main.update_function_type()
