"""Answers a fake op from an earlier call on operands like its own. So a model's layers are worked out only once.

PyTorch keeps such results too, but rebuilds each with symbolic arithmetic, which takes most of a trace's time.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

import torch

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.importer.trace import Modes, is_plain
from fxdnn.frontend.python_state.places import ATOMS
from fxdnn.frontend.torch_internals import FakeTensor, OpOverload, pytree

_PLAIN = ATOMS - {slice} | {torch.memory_format, torch.layout}


class _Unrepeatable(Exception):
    pass


class Repeats:
    """The results that it repeats all lie in the memory of the first, so only `memory_of` tells aliases."""

    def __init__(self) -> None:
        self._results: dict[Hashable, tuple[FakeTensor, int, int | None]] = {}
        """With its layout, and the operand that it is a view of."""
        self._memory: dict[int, tuple[Any, Any]] = {}
        self._numbers: dict[Hashable, int] = {}
        self._layouts: dict[int, tuple[FakeTensor, int]] = {}
        """By the `id` of a tensor, which is held: a number for its dtype, shape, strides and offset."""

    def _layout(self, x: Any) -> int:
        if not (isinstance(x, FakeTensor) and x.constant is None):
            raise _Unrepeatable
        if id(x) not in self._layouts:
            if not is_plain(x):
                raise _Unrepeatable
            described = x.dtype, self._key((x.shape, x.stride(), x.storage_offset()))
            self._layouts[id(x)] = x, self._numbers.setdefault(described, len(self._numbers))
        return self._layouts[id(x)][1]

    def _key(self, item: Any) -> Hashable:
        if isinstance(item, torch.Tensor):
            return self._layout(item)
        if isinstance(item, tuple | list):
            return tuple(map(self._key, item))
        if isinstance(item, torch.SymInt) and internals.has_hint(item):
            return "size", internals.expression_of(item)
        if type(item) not in _PLAIN:
            raise _Unrepeatable
        return repr(item)

    def memory_of(self, x: Any) -> Any:
        """Equal for tensors that would share their storage."""
        return self._memory[id(x)][1] if id(x) in self._memory else internals.storage_key(x)

    def run(self, op: Any, args: Any, kwargs: dict[str, Any], run: Callable[[], Any]) -> Any:
        operands, key = [x for x in pytree.tree_leaves((args, kwargs)) if is_plain(x)], self._key_of(op, args, kwargs)
        if key in self._results:
            first, layout, base = self._results[key]
            result = internals.fake_twin(first)
            self._layouts[id(result)] = result, layout
            self._memory[id(result)] = result, object() if base is None else self.memory_of(operands[base])
            return result
        result = run()
        for new in (x for x in pytree.tree_leaves(result) if is_plain(x) and not any(x is old for old in operands)):
            storages = list(map(internals.storage_key, operands))
            base = storages.index(own) if (own := internals.storage_key(new)) in storages else None
            self._memory[id(new)] = new, object() if base is None else self.memory_of(operands[base])
            if key is not None and new is result:
                with suppress(_Unrepeatable):
                    self._results[key] = internals.fake_twin(new), self._layout(new), base
        return result

    def _key_of(self, op: OpOverload, args: Any, kwargs: dict[str, Any]) -> Hashable:
        if op.overloadpacket is torch.ops.aten.set_:
            raise FxdnnError("it gives a tensor another storage")
        if internals.is_mutable(op) and (torch.Tag.inplace_view in op.tags or kwargs):  # `out=` may resize.
            self._layouts.clear()
        if op.namespace == "aten" and not internals.is_mutable(op):
            with suppress(_Unrepeatable):
                return op, self._key((args, *kwargs.items())), Modes.current().autocast
        return None
