"""Export fakes a module's parameters and buffers, but computes with any other tensor that it meets."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.torch_internals import FakeTensor, HigherOrderOperator, pytree

_READS = {"item", "tolist", "numpy", "array", "bool", "int", "float", "complex", "index", "is_nonzero"}
_ARITHMETIC = {"add", "sub", "subtract", "mul", "multiply", "div", "divide", "true_divide", "truediv", "floor_divide"}
_IN_PLACE = {spelling for name in (*_ARITHMETIC, "floordiv") for spelling in (f"{name}_", f"__i{name}__")}


def _is_real(value: Any) -> bool:
    return type(value) in (torch.Tensor, torch.nn.Parameter) and value.is_cpu and value.layout == torch.strided


def contents(tensor: torch.Tensor) -> bytes:
    with internals.outside_trace():
        return tensor.detach().resolve_conj().flatten().contiguous().view(torch.uint8).clone().numpy().tobytes()


class RealTensors(TorchFunctionMode):
    """Reports each tensor whose values become Python's, and takes back what the trace really writes."""

    def __init__(self, on_read: Callable[[torch.Tensor], None], in_op: Callable[[], Any]) -> None:
        super().__init__()
        self._on_read, self._in_op = on_read, in_op
        self._sources: dict[int, tuple[Any, list[torch.Tensor]]] = {}
        """For a fake that knows its values, the real tensors that those came from."""
        self._written: list[tuple[torch.Tensor, torch.Tensor]] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.compiler.is_dynamo_compiling() or isinstance(func, HigherOrderOperator):
            return func(*args, **(kwargs or {}))
        with self._in_op():
            return self._call(func, args, kwargs or {})

    def _call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        sources = []
        for value in pytree.tree_leaves((args, kwargs)):
            sources += [value] if _is_real(value) else self._sources.get(id(value), (None, []))[1]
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
                self._on_read(source)
        return result

    def undo(self) -> None:
        with internals.outside_trace():
            while self._written:
                torch.Tensor.copy_(*self._written.pop())
