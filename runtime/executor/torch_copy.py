"""Copies a part of a `kernel.concat` that could not be produced in place."""

from fxdnn.dialects.support.types import TensorType
from fxdnn.runtime.native import NativeCall
from fxdnn.runtime.tensors import tensor_at


class TorchCopy(NativeCall):
    arguments = ()
    implementation = "PyTorch's copy"

    def __init__(self, source: TensorType, result: TensorType) -> None:
        self._types, self._addresses = (source, result), [0, 0]

    def point(self, index: int, address: int) -> None:
        self._addresses[index] = address

    def function(self) -> int:
        source, result = map(tensor_at, self._addresses, self._types)
        result.copy_(source)
        return 0
