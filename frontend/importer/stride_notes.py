"""Notes, while a module is exported, where strides decided something that the exported graph does not show."""

from __future__ import annotations

import os
import re
import sys
import traceback
from typing import Any
from weakref import WeakSet

import torch
from torch.export import ExportedProgram

from fxdnn.frontend.importer.composites import written_by
from fxdnn.frontend.importer.trace import is_plain
from fxdnn.frontend.torch_internals import FakeTensor, OpOverload

_BY_STRIDES = re.compile("contiguous|reshape|flatten|ravel|stride|dim_order|storage_offset")
"""Parts of the names of the functions that tell a tensor's layout, or copy it only for some layouts."""
_FRONTEND = os.path.dirname(os.path.dirname(__file__)) + os.sep
_TORCH = os.path.dirname(torch.__file__) + os.sep
_ASKED: WeakSet[torch.UntypedStorage] = WeakSet()
_NOT_COPIED: WeakSet[torch.UntypedStorage] = WeakSet()
_WRITTEN_FOR_A_COPY: WeakSet[torch.UntypedStorage] = WeakSet()


def _has_storage(value: Any) -> bool:
    """A tensor under `vmap` is no fake, and has none."""
    return isinstance(value, FakeTensor) and is_plain(value)


def note_use(function: Any, args: Any, kwargs: dict[str, Any]) -> None:
    """Sees each call that a module makes while it is exported."""
    if ("memory_format" in kwargs or _BY_STRIDES.search(getattr(function, "__name__", ""))) and _is_the_models_call():
        tensors = (value for value in (*args, *kwargs.values()) if _has_storage(value))
        _ASKED.update(value.untyped_storage() for value in tensors)


def note_dropped_copy(x: torch.Tensor) -> None:
    """Says that the model called `contiguous()` on it, and got it back."""
    if _has_storage(x):
        _NOT_COPIED.add(x.untyped_storage())


def note_writes(op: Any, args: Any, kwargs: dict[str, Any]) -> None:
    """Sees each op that runs while a module is exported."""
    if isinstance(op, OpOverload):
        written = (value.untyped_storage() for value in written_by(op, args, kwargs) if _has_storage(value))
        _WRITTEN_FOR_A_COPY.update(storage for storage in written if storage in _NOT_COPIED)


def writes_a_dropped_copy(program: ExportedProgram) -> bool:
    """Whether an export of our own writes to an intermediate tensor for which other strides would have made a copy."""
    values = ((node.op, node.meta.get("val")) for node in program.graph.nodes)
    storages = [(kind, value.untyped_storage()) for kind, value in values if _has_storage(value)]
    given = {storage for kind, storage in storages if kind == "placeholder"}
    return any(storage in _WRITTEN_FOR_A_COPY and storage not in given for _, storage in storages)


def _is_the_models_call() -> bool:
    """Export itself reads the strides of every input."""
    frames = (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe()))
    files = (code.co_filename for code in frames if "torch_function" not in code.co_name)
    file = next(file for file in files if not file.startswith(_FRONTEND))
    return file.startswith(_TORCH + "nn" + os.sep) or not file.startswith(_TORCH)


def was_asked_for_layout(example: torch.Tensor) -> bool:
    """Whether, in an export of our own, the strides of this input or of a view of it decided anything."""
    return example.untyped_storage() in _ASKED
