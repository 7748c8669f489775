"""The private names of PyTorch that the runtime uses."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib import import_module
from operator import attrgetter, eq
from typing import Any, TypeVar

import torch
from torch._ops import OpOverload, _higher_order_ops
from torch.autograd import forward_ad
from torch.utils import _pytree

from fxdnn.dialects.support.words import WORD, Words

pytree = _pytree
Function = TypeVar("Function", bound=Callable[..., Any])

version_of = attrgetter("_version")
"""A tensor's count of in-place edits. Inference tensors have none, and raise."""

read_address = torch.Tensor.const_data_ptr  # type: ignore[attr-defined]
"""Unlike `data_ptr`, this does not count as a write."""

set_grad_enabled = torch._C._set_grad_enabled
autocast_disabled = torch._C._DisableAutocast
is_profiling = torch.autograd._profiler_enabled
is_mkldnn_enabled = torch._C._get_mkldnn_enabled


def is_subclass(tensor: torch.Tensor) -> bool:
    """Whether the tensor's class redefines its ops, so that its memory cannot be read directly."""
    return torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python)


def layout_guard(tensors: Sequence[torch.Tensor]) -> Callable[..., bool]:
    """Tells whether as many tensors have these ones' classes, dtypes, shapes and strides. It holds none of them."""
    if not tensors:
        return lambda: True
    return torch._C._dynamo.guards.TensorGuards(*tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None).check


def is_transforming() -> bool:
    """Whether this runs inside `torch.func.vmap`, `grad`, `jvp` or their kin."""
    return torch._C._are_functorch_transforms_active()


def has_tangent(values: Sequence[Any]) -> bool:
    if forward_ad._current_level < 0:
        return False
    return any(
        isinstance(value, torch.Tensor) and forward_ad.unpack_dual(value).tangent is not None for value in values
    )


def register_op(name: str) -> None:
    """Imports the part of PyTorch that defines the op, if `import torch` did not."""
    namespace, _, rest = name.partition(".")
    if namespace == "quantized_decomposed":
        import_module("torch.ao.quantization.fx._decomposed")
    elif not (rest in _higher_order_ops if namespace == "higher_order" else dispatched_op(name)):
        import_module("torch._dynamo")
        import_module("torch._higher_order_ops.flex_attention")


def dispatched_op(name: str) -> OpOverload | None:
    """The op called `aten.add.Tensor`, if the dispatcher has it. `torch.ops` also leads to much that is no such op."""
    if (parts := re.fullmatch(r"(\w+)\.(\w+)\.(\w+)", name, re.ASCII)) is None:
        return None
    namespace, packet, overload = parts.groups()
    if not torch._C._dispatch_has_kernel(f"{namespace}::{packet}" + f".{overload}" * (overload != "default")):
        return None
    return getattr(getattr(getattr(torch.ops, namespace), packet), overload)


def string_parameters(op: OpOverload) -> list[str]:
    return [argument.name for argument in op._schema.arguments if "str" in str(argument.type)]


def base_of(tensor: torch.Tensor) -> torch.Tensor:
    """What a view keeps alive, or else the tensor itself."""
    return tensor if tensor._base is None else tensor._base


def tensors_on(storage: torch.UntypedStorage) -> int:
    """How many tensors share the storage. A NumPy view holds one of its own."""
    return torch._C._storage_Use_Count(storage._cdata) - 1


class _StorageImpl(ctypes.Structure):
    """The start of `c10::StorageImpl`."""

    _fields_ = (
        ("header", ctypes.c_void_p * 2),
        ("data", ctypes.c_void_p),
        ("context_and_deleter", ctypes.c_void_p * 2),
        ("device_and_size", ctypes.c_int64 * 2),
        ("flags", ctypes.c_bool * 3),
        ("checks_writes", ctypes.c_ubyte * 1),
        ("materializer", ctypes.c_void_p * 1),
    )


_DOES_NOTHING = ctypes.cast(ctypes.pythonapi.Py_IsInitialized, ctypes.c_void_p)


@cache
def _knows_storage_layout() -> bool:
    """Copy-on-write sets both fields of a mark, and a write clears them."""
    probe = torch.zeros(1, device="cpu")
    fields = _StorageImpl.from_address(probe.untyped_storage()._cdata)
    torch._lazy_clone(probe)
    was_set = fields.checks_writes[0] == 1 and fields.materializer[0]
    return was_set and fields.data == probe.data_ptr() and not (fields.checks_writes[0] or fields.materializer[0])


class WriteMark:
    """A mark that PyTorch takes off a storage whenever it hands out a pointer to write to it. Valid while that lives.

    It is a materializer, PyTorch's hook for copy-on-write, that does nothing. Copy-on-write itself would serve, but
    it takes no mapped file, is not safe among threads, and leaves a storage unusable after `resize_`.
    """

    def __init__(self, storage: torch.UntypedStorage) -> None:
        self._fields = _StorageImpl.from_address(storage._cdata)

    @property
    def is_set(self) -> bool:
        return self._fields.checks_writes[0] == 1 and self._fields.materializer[0] == _DOES_NOTHING.value

    @staticmethod
    def words(marks: Iterable[WriteMark]) -> Words:
        """They change when one of the marks is set or taken off."""
        offsets = _StorageImpl.checks_writes.offset, _StorageImpl.materializer.offset
        return Words([ctypes.addressof(mark._fields) for mark in marks], offsets)

    @property
    def is_allocated_by_torch(self) -> bool:
        return self._fields.data in self._fields.context_and_deleter

    def set(self) -> bool:
        """False if the storage has another materializer."""
        if not _knows_storage_layout() or self._fields.materializer[0] not in (None, _DOES_NOTHING.value):
            return False
        self._fields.materializer[0] = _DOES_NOTHING
        self._fields.checks_writes[0] = 1
        return True


# A `THPVariable` points at its `c10::TensorImpl`, which holds the storage, the layout, and last the dispatch keys.
_CLASS, _IMPL, _STORAGE = object.__basicsize__ - WORD, object.__basicsize__, 2 * WORD
_INLINE_DIMS = 5


@cache
def _tensor_fields() -> range:
    """The offsets of all but the counts of references. None if a probe is not laid out as expected."""
    probe = torch.zeros(1013, device="cpu")[7:]
    if not _knows_storage_layout() or Words([id(probe)], [_IMPL]).numbers() != [probe._cdata]:
        return range(0)
    words, keys = Words([probe._cdata], range(_STORAGE, 24 * WORD, WORD)).numbers(), torch._C._dispatch_keys(probe)
    fields = words[: words.index(keys.raw_repr()) + 1] if keys.raw_repr() in words else []
    is_known = {7, 1006} <= set(fields) and fields[0] == probe.untyped_storage()._cdata
    return range(_STORAGE, _STORAGE + len(fields) * WORD * is_known, WORD)


def snapshot(tensors: Sequence[torch.Tensor]) -> Callable[[], bool] | None:
    """Tells whether the objects at these tensors' addresses have their classes, dtypes, layouts and memory.

    It holds none of them, and may be asked only while objects are there. None if it could not tell.
    """
    if not _tensor_fields() or any(tensor.dim() > _INLINE_DIMS for tensor in tensors):
        return None
    impls = [tensor._cdata for tensor in tensors]
    # Each step shows that the memory of the next is alive.
    steps = [
        Words(list(map(id, tensors)), [_CLASS]),
        Words(list(map(id, tensors)), [_IMPL]),
        Words(impls, _tensor_fields()),
        Words(Words(impls, [_STORAGE]).numbers(), [_StorageImpl.data.offset]),
    ]
    then = list(map(Words.read, steps))
    return lambda: all(map(eq, map(Words.read, steps), then))


def opaque_to_dynamo(function: Function) -> Function:
    """`torch.compile` breaks its graph at a call of it. `torch.compiler.disable` would slow each call."""
    frames: Any = torch._C._dynamo.eval_frame
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(*[frames._FrameAction.SKIP] * 2))
    function._torchdynamo_disable = True  # type: ignore[attr-defined]
    return function


def extension_path() -> str:
    """That of the Python extension, through which all of PyTorch's libraries are loaded."""
    return torch._C.__file__
