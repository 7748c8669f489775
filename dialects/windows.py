"""The geometry of convolutions and pooling, shared by the fx and onednn ops."""

from collections.abc import Sequence
from typing import Any

from fxdnn.dialects.base import COUNT, INDEX, SignatureOp, option, require
from fxdnn.dialects.sizes import Size, differ
from fxdnn.dialects.types import TensorType, tensor


class WindowOp(SignatureOp):
    """Slides a window over the axes after batch and channels. An empty list means all ones, or all zeros."""

    stride = option(COUNT.list(), ())
    dilation = option(COUNT.list(), ())
    pad_before = option(INDEX.list(), ())
    pad_after = option(INDEX.list(), ())

    def window(self) -> dict[str, tuple[int, ...]]:
        """The four lists, each with one entry for each spatial axis."""
        axes = tensor(self.operands[0]).rank - 2
        return {
            "stride": self.stride or (1,) * axes,
            "dilation": self.dilation or (1,) * axes,
            "pad_before": self.pad_before or (0,) * axes,
            "pad_after": self.pad_after or (0,) * axes,
        }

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


def shortened(window: dict[str, Sequence[int]]) -> dict[str, Any]:
    """The window with each list that says nothing left empty, so that it has one spelling."""
    neutral = {"stride": 1, "dilation": 1, "pad_before": 0, "pad_after": 0}
    return {name: () if set(values) <= {neutral[name]} else tuple(values) for name, values in window.items()}
