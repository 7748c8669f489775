"""libdnnl's C API through ctypes. Every status is checked, and every handle is freed with its owner."""

from __future__ import annotations

import ctypes
import importlib.metadata
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import torch  # Loaded first, so that libdnnl shares its OpenMP pool.

from fxdnn.dialects.onednn import MAX_RANK
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.types import TensorType
from fxdnn.runtime import openmp

DATA_TYPES = {"f16": 1, "bf16": 2, "f32": 3, "i32": 4, "i8": 5, "ui8": 6}
_STATUSES = ("success", "out of memory", "invalid arguments", "unimplemented", "last impl reached", "runtime error")
_REFUSALS, _NO_MORE = (2, 3), 4
_CPU_ENGINE = _DEFAULT_STREAM = _FORMAT_ANY = 1
_BLOCKED = 2
_FILE = "libdnnl.so.3"
_QUERY_STRIDES, _QUERY_FORMAT_KIND, _QUERY_BLOCK_COUNT, _QUERY_BLOCKS, _QUERY_BLOCK_AXES = 14, 262, 263, 264, 265

Dims = c_int64 * MAX_RANK


class DnnlError(FxdnnError):
    def __init__(self, action: str, status: int) -> None:
        super().__init__(f"oneDNN: {action}: {_STATUSES[status] if 0 <= status < len(_STATUSES) else status}")


class _Version(ctypes.Structure):
    _fields_ = (("major", c_int), ("minor", c_int), ("patch", c_int), ("commit", c_char_p))


class ExecArg(ctypes.Structure):
    _fields_ = (("arg", c_int), ("memory", c_void_p))


class Handle:
    """Owns one of libdnnl's objects. Pass it wherever the C API takes that object."""

    def __init__(self, pointer: c_void_p, destroy: Any) -> None:
        self._as_parameter_ = pointer
        self._destroy = destroy

    def __del__(self) -> None:
        if hasattr(self, "_destroy"):  # Ctrl-C may have cut `__init__` short.
            self._destroy(self._as_parameter_)


class Library:
    def __init__(self, path: str) -> None:
        self.path = path
        self.c = ctypes.CDLL(path)
        self.c.dnnl_version.restype = POINTER(_Version)
        found = self.c.dnnl_version().contents
        self.version = (found.major, found.minor, found.patch)
        if found.major != 3:
            raise OSError(f"it is oneDNN {found.major}.{found.minor}, not 3.x")
        self.c.dnnl_primitive_desc_query_md.restype = c_void_p
        self.c.dnnl_memory_desc_get_size.restype = c_size_t
        self.c.dnnl_memory_set_data_handle.argtypes = (c_void_p, c_void_p)
        self.call("set_primitive_cache_capacity", 0)  # `primitives.describe` keeps them, and bounds them.
        self.engine = self.create("engine", "engine_create", _CPU_ENGINE, c_size_t(0))

    @property
    def identity(self) -> str:
        """Tells builds of the library apart, and the instructions that it may use."""
        size = os.path.isfile(self.path) and os.path.getsize(self.path)
        return f"{self.version} {self.c.dnnl_version().contents.commit!r} {size} {self.c.dnnl_get_effective_cpu_isa()}"

    def call(self, function: str, *args: Any) -> None:
        if status := getattr(self.c, f"dnnl_{function}")(*args):
            raise DnnlError(function, status)

    def create(self, kind: str, function: str, *args: Any) -> Handle:
        pointer = c_void_p()
        self.call(function, byref(pointer), *args)
        return Handle(pointer, getattr(self.c, f"dnnl_{kind}_destroy"))

    def primitive_descriptor(self, function: str, *args: Any) -> Handle | None:
        """None if oneDNN has no implementation for these arguments."""
        pointer = c_void_p()
        status = getattr(self.c, f"dnnl_{function}_primitive_desc_create")(byref(pointer), *args)
        if status in _REFUSALS:
            return None
        if status:
            raise DnnlError(function, status)
        return Handle(pointer, self.c.dnnl_primitive_desc_destroy)

    def next_implementation(self, descriptor: Handle) -> bool:
        """Moves a primitive descriptor on to the next best implementation. False if there is none."""
        status = self.c.dnnl_primitive_desc_next_impl(descriptor)
        if status not in (0, _NO_MORE):
            raise DnnlError("primitive_desc_next_impl", status)
        return not status

    @contextmanager
    def using_threads(self, threads: int) -> Iterator[None]:
        """oneDNN divides a primitive's work when it is made, by the calling thread's OpenMP limit."""
        # A libdnnl that was linked to another runtime than PyTorch's has a limit of its own.
        set_own_limit = getattr(self.c, "omp_set_num_threads", lambda _: None)
        usual = torch.get_num_threads()
        with openmp.using_threads(threads):
            try:
                set_own_limit(threads)
                yield
            finally:
                set_own_limit(usual)

    def stream(self) -> Handle:
        return self.create("stream", "stream_create", self.engine, _DEFAULT_STREAM)

    @lru_cache(maxsize=4096)  # noqa: B019  (the library lives as long as the process)
    def descriptor(self, type: TensorType, any_layout: bool = False) -> Handle:
        """The memory descriptor of a type without symbols, or of its shape in a layout left to oneDNN."""
        head = (type.rank, dims(type.shape), DATA_TYPES[type.dtype])
        if any_layout:
            return self.create("memory_desc", "memory_desc_create_with_tag", *head, _FORMAT_ANY)
        if type.packing:
            return self.create(
                "memory_desc", "memory_desc_create_with_string_tag", *head, c_char_p(type.packing.encode())
            )
        return self.create("memory_desc", "memory_desc_create_with_strides", *head, dims(_nested_strides(type)))

    @lru_cache(maxsize=4096)  # noqa: B019
    def image_descriptor(self, type: TensorType) -> Handle:
        """As `descriptor`, but a type that is both contiguous and channels-last is spelled as the latter."""
        if type != type.channels_last():
            return self.descriptor(type)
        head, tag = (type.rank, dims(type.shape), DATA_TYPES[type.dtype]), b"a%sb" % b"cde"[: type.rank - 2]
        return self.create("memory_desc", "memory_desc_create_with_string_tag", *head, c_char_p(tag))

    def layout_of(self, descriptor: c_void_p, like: TensorType) -> TensorType | None:
        """The type of `like`'s shape that a descriptor stands for; None if no type can spell it."""

        def number(what: int) -> int:
            result = c_int()
            self.call("memory_desc_query", descriptor, what, byref(result))
            return result.value

        def numbers(what: int, count: int) -> list[int]:
            result = POINTER(Dims)()
            self.call("memory_desc_query", descriptor, what, byref(result))
            return result.contents[:count]

        if number(_QUERY_FORMAT_KIND) != _BLOCKED:
            return None
        strides, count = numbers(_QUERY_STRIDES, like.rank), number(_QUERY_BLOCK_COUNT)
        if not count:
            return TensorType.of(like.dtype, like.shape, strides)
        blocks = list(zip(numbers(_QUERY_BLOCKS, count), numbers(_QUERY_BLOCK_AXES, count), strict=True))
        outer: list[Any] = list(like.shape)
        for size, axis in blocks:
            outer[axis] = -(-outer[axis] // size)
        blocked = {axis for _, axis in blocks}
        order = sorted(range(like.rank), key=lambda axis: (-strides[axis], outer[axis] == 1))
        letters = "".join(chr(ord("A" if axis in blocked else "a") + axis) for axis in order)
        found = like.packed(letters + "".join(f"{size}{chr(ord('a') + axis)}" for size, axis in blocks))
        return found if self.c.dnnl_memory_desc_equal(descriptor, self.descriptor(found)) else None


def dims(values: Sequence[Any]) -> Any:
    return Dims(*values)


def _nested_strides(type: TensorType) -> list[Any]:
    """The strides, with those of size-1 axes set to what oneDNN recognises as a plain layout."""
    for layout in (type.dense(), type.channels_last()):
        if type == layout:
            return list(layout.strides)
    strides: list[Any] = list(type.strides)
    span = max(stride * size for stride, size in zip(strides, type.shape, strict=True) if size != 1)
    for axis in range(type.rank):
        if type.shape[axis] == 1 and (axis < type.rank - 2 or 1 in strides[:axis] + strides[axis + 1 :]):
            strides[axis] = span
    return strides


def _packaged_path() -> str | None:
    """The copy in fxdnn's wheel. An editable install has none, and takes that of oneDNN's own package."""
    if (carried := Path(__file__).with_name("lib") / _FILE).is_file():
        return str(carried)
    packages = importlib.metadata.distributions(name="onednn-cpu-gomp")
    paths = (str(file.locate()) for package in packages for file in package.files or () if file.name == _FILE)
    return next(filter(os.path.isfile, paths), None)


def library() -> Library | None:
    """The libdnnl that `FXDNN_LIBDNNL` names, else the packaged one. None if it says `none`, or if there is none."""
    return _load(os.environ.get("FXDNN_LIBDNNL", ""))


@cache
def _load(named: str) -> Library | None:
    if named == "none" or (path := named or _packaged_path()) is None:
        return None
    try:
        return Library(path)
    except (OSError, AttributeError) as error:
        raise FxdnnError(f"cannot use {'FXDNN_LIBDNNL=' if named else ''}{path}: {error}") from None


def required_library() -> Library:
    if (found := library()) is None:
        raise FxdnnError("this module has onednn ops, but there is no libdnnl; set FXDNN_LIBDNNL to the path of one")
    return found
