"""Warns when a method of a compiled module computes outside its `forward`, which is all that is compiled."""

from __future__ import annotations

import warnings
from collections.abc import Generator, Iterable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary


def _tensors(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        for item in value if isinstance(value, tuple | list) else (value,):
            if isinstance(item, torch.Tensor | torch.ScriptObject):  # The latter holds quantized weights.
                yield item


class EagerWatch(TorchFunctionMode):
    """Looks for an op that combines a weight with another tensor. To read, save or overwrite weights is no such op."""

    def __init__(self, method: str) -> None:
        super().__init__()
        self._method, self._has_warned = method, False
        self._from_weights = WeakIdKeyDictionary()

    def _is_weight(self, value: Any) -> bool:
        return isinstance(value, torch.nn.Parameter | torch.ScriptObject) or value in self._from_weights

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if self._has_warned or not (results := list(_tensors([result]))):
            return result
        operands = list(_tensors((*args, *(kwargs or {}).values())))
        weights = list(filter(self._is_weight, operands))
        if weights and len(weights) == len(operands):
            self._from_weights.update({tensor: None for tensor in results if not self._is_weight(tensor)})
        elif weights and result is not weights[0]:
            self.warn("it uses the model's weights outside `forward`. Give fxdnn.compile that submodule or function")
        return result

    def warn(self, cause: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"{self._method}() runs eagerly, not compiled: {cause}", stacklevel=1)

    def stepping(self, generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """The generator, watched while it runs."""
        sent = None
        while True:
            try:
                with self:
                    item = generator.send(sent)
            except StopIteration as stop:
                return stop.value
            sent = yield item
