"""Export fakes a module's parameters and buffers, but computes with any other tensor that it meets."""

from __future__ import annotations

from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.python_state.places import memory_of
from fxdnn.frontend.python_state.reads import Reads
from fxdnn.frontend.torch_internals import FakeTensor, HigherOrderOperator, pytree

_READS = {"item", "tolist", "numpy", "array", "bool", "int", "float", "complex", "index", "is_nonzero"}
_ARITHMETIC = {"add", "sub", "subtract", "mul", "multiply", "div", "divide", "true_divide", "truediv", "floor_divide"}
_IN_PLACE = {spelling for name in (*_ARITHMETIC, "floordiv") for spelling in (f"{name}_", f"__i{name}__")}
_SET_DATA = torch.Tensor.data.__set__  # type: ignore[attr-defined]


def _is_real(value: Any) -> bool:
    return type(value) in (torch.Tensor, torch.nn.Parameter) and value.is_cpu and internals.has_storage(value)


class RealTensors(TorchFunctionMode):
    """Reports each tensor whose values become Python's, and takes back what the trace really writes."""

    def __init__(self, reads: Reads) -> None:
        super().__init__()
        self._reads = reads
        self._sources: dict[int, tuple[Any, list[torch.Tensor]]] = {}
        """For a fake that knows its values, the real tensors that those came from."""
        self._written: list[tuple[torch.Tensor, torch.Tensor]] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.compiler.is_dynamo_compiling() or isinstance(func, HigherOrderOperator):
            return func(*args, **(kwargs or {}))
        with self._reads.paused():
            return self._call(func, args, kwargs or {})

    def _sources_of(self, value: Any) -> list[torch.Tensor]:
        return [value] if _is_real(value) else self._sources.get(id(value), (None, []))[1]

    def _call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if func == _SET_DATA and memory_of(args[0]) != memory_of(args[1]):
            self._reads.refuse("it assigns to a tensor's `.data`")
        leaves = pytree.tree_leaves((args, kwargs))
        for bound in (
            getattr(leaf, end) for leaf in leaves if type(leaf) is slice for end in ("start", "stop", "step")
        ):
            for source in self._sources_of(bound):
                self._reads.values_of(source)
        sources = [source for leaf in leaves for source in self._sources_of(leaf)]
        self._reads.operands.update({id(source): source for source in sources})
        if not sources:
            return func(*args, **kwargs)
        name = getattr(func, "__name__", "").partition(".")[0]
        target = args[0] if name in _IN_PLACE else kwargs.get("out") if name in _ARITHMETIC else None
        if target is not None and _is_real(target):
            with internals.outside_trace():
                self._written.append((target, target.clone()))
        result = func(*args, **kwargs)
        if isinstance(result, FakeTensor) and result.constant is not None:
            self._sources[id(result)] = result, list({id(source): source for source in sources}.values())
        elif name.strip("_") in _READS and not isinstance(result, (torch.Tensor, *internals.SYMBOLIC)):
            for source in sources:
                self._reads.values_of(source)
        return result

    def undo(self) -> None:
        with internals.outside_trace():
            while self._written:
                torch.Tensor.copy_(*self._written.pop())
