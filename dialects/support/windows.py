"""The geometry of convolutions and pooling, shared by the fx and onednn ops."""

from collections.abc import Mapping, Sequence
from typing import Any

from fxdnn.dialects.support.base import COUNT, INDEX, SignatureOp, option, require
from fxdnn.dialects.support.sizes import Size, differ
from fxdnn.dialects.support.types import TensorType, tensor

_NEUTRAL = {"stride": 1, "dilation": 1, "pad_before": 0, "pad_after": 0}


class WindowOp(SignatureOp):
    """Slides a window over the axes after batch and channels. An empty list means all ones, or all zeros."""

    stride = option(COUNT.list(), ())
    dilation = option(COUNT.list(), ())
    pad_before = option(INDEX.list(), ())
    pad_after = option(INDEX.list(), ())

    @property
    def window_arguments(self) -> dict[str, Any]:
        """The four lists as they are written, to pass on to another op."""
        return {name: self.argument(name) for name in _NEUTRAL}

    def window(self) -> dict[str, tuple[int, ...]]:
        """The four lists, each with one entry for each spatial axis."""
        return spelled_out(self.window_arguments, tensor(self.operands[0]).rank - 2)

    def check_window(self, wide: TensorType, kernel: Sequence[Size], narrow: TensorType) -> None:
        """Checks that sliding `kernel` over `wide` gives `narrow`."""
        require(3 <= wide.rank == narrow.rank == len(kernel) + 2 <= 5, "takes 1 to 3 spatial axes")
        require(not differ(wide.shape[0], narrow.shape[0]), "keeps the batch size")
        window = self.window()
        for name, values in window.items():
            require(len(values) == len(kernel), f"'{name}' needs {len(kernel)} entries")
        for size, taps, result, stride, dilation, before, after in zip(
            wide.shape[2:], kernel, narrow.shape[2:], *window.values(), strict=True
        ):
            room = size + before + after - (taps - 1) * dilation - 1
            if isinstance(room, int):
                fits = room >= 0 and not differ(room // stride + 1, result)
                require(fits, f"this window does not map {wide.text} to {narrow.text}")


def spelled_out(arguments: Mapping[str, Any], axes: int) -> dict[str, tuple[int, ...]]:
    """The window of an op with these arguments, with no list left empty."""
    return {name: arguments[name] or (neutral,) * axes for name, neutral in _NEUTRAL.items()}


def shortened(window: Mapping[str, Sequence[int]]) -> dict[str, Any]:
    """The window with each list that says nothing left empty, so that it has one spelling."""
    return {name: () if set(values) <= {_NEUTRAL[name]} else tuple(values) for name, values in window.items()}
