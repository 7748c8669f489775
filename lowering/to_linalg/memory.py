"""Turns memory into values. A write gives its tensor a new value, and the tensor's views are then taken anew."""

from collections import defaultdict
from collections.abc import Callable

from xdsl.ir import Block, Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.support.types import tensor
from fxdnn.lowering.to_linalg.builder import Builder, Tensor
from fxdnn.lowering.to_linalg.functions import Unsupported


class Memory:
    """What each tensor of one block holds now. `take` converts a view, from what its base holds."""

    def __init__(self, builder: Builder, take: Callable[[Operation], Tensor], names: dict[SSAValue, str]) -> None:
        self._builder, self._take, self._names = builder, take, names
        self._held: dict[SSAValue, Tensor] = {}
        self._bases: dict[SSAValue, SSAValue] = {}
        self._views: dict[SSAValue, list[SSAValue]] = defaultdict(list)

    def define(self, value: SSAValue, content: Tensor) -> None:
        self._held[value] = content

    def alias(self, value: SSAValue, base: SSAValue) -> None:
        """The value is a view of `base`, or the result of a write to it."""
        self._bases[value] = base

    def read(self, value: SSAValue) -> Tensor:
        stale = [value]
        while stale[-1] not in self._held:
            stale.append(self._bases[stale[-1]])
        for view in reversed(stale[:-1]):
            base, op = self._bases[view], view.owner
            self._held[view] = self._take(op) if isinstance(op, fx.ViewOp) else self._held[base]
            self._views[base].append(view)
        return self._held[value]

    def write(self, value: SSAValue, content: Tensor) -> None:
        while value in self._bases:
            if isinstance(value.owner, fx.ViewOp):
                content = self._written_through(value.owner, content)
            value = self._bases[value]
        if isinstance(value.owner, Block):
            raise Unsupported(f"it writes to the argument '{self._names[value]}', which a value cannot show")
        if not tensor(value).is_dense:
            raise Unsupported("it writes to a tensor whose elements may overlap")
        self._held[value], stale = self._builder.retyped(content, tensor(value).shape), [value]
        while stale:
            for view in self._views.pop(stale.pop(), ()):
                del self._held[view]
                stale.append(view)

    def _written_through(self, view: fx.ViewOp, content: Tensor) -> Tensor:
        """What the base of a view holds once the view holds `content`."""
        builder, base = self._builder, tensor(view.x)
        if isinstance(view, fx.SliceOp):
            return builder.with_slice(self.read(view.x), content, view.dim, view.start, view.step)
        if isinstance(view, fx.PermuteOp):
            return builder.permute(content, [view.dims.index(axis) for axis in range(base.rank)])
        if isinstance(view, fx.ExpandOp) and view.type.numel != base.numel:
            raise Unsupported("it writes to a broadcast tensor")
        return builder.reshape(content, base.shape)
