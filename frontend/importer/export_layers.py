"""Has `torch.export` trace some layers as eager runs them, and with the sizes that eager gives them."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from fxdnn.frontend.importer.composites import RECURRENT_OPS
from fxdnn.frontend.importer.corrections import without_steps


def _embedding_bag(indices: Tensor, weight: Tensor, **options: Any) -> Tensor:
    """Tracing would give a matrix of `n` bags of any length `k` not `n` results, but `(n * k + k - 1) // k`."""
    scales = options["per_sample_weights"]
    is_matrix = options["offsets"] is None and indices.dim() == 2 and not indices.is_nested
    if is_matrix and isinstance(indices.shape[1], torch.SymInt) and (scales is None or scales.shape == indices.shape):
        options["offsets"] = torch.arange(indices.shape[0], dtype=indices.dtype, device="cpu") * indices.shape[1]
        options |= {"include_last_offset": False, "per_sample_weights": None if scales is None else scales.reshape(-1)}
        indices = indices.reshape(-1)
    return F.embedding_bag(indices, weight, **options)


class ExportedLayers(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self._on_onednn = torch.backends.mkldnn.enabled  # Export turns it off, and it decides what autocast does.

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is F.embedding_bag:
            return _embedding_bag(*args, **kwargs)
        whole = RECURRENT_OPS.get(func)
        if whole is None:
            return func(*args, **kwargs)
        flags = torch.backends.mkldnn.set_flags(self._on_onednn)
        applies = whole.applies(args, kwargs)
        torch.backends.mkldnn.set_flags(*flags)
        if not applies:
            return func(*args, **kwargs)
        args, kwargs = whole.cast(args, kwargs)  # The fake LSTM ignores autocast; the real one obeys.
        with without_steps():
            return func(*args, **kwargs)
