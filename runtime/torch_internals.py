"""The private names of PyTorch 2.13 that the runtime uses."""

from operator import attrgetter

import torch

version_of = attrgetter("_version")
"""A tensor's count of in-place edits. Inference tensors have none, and raise."""

set_grad_enabled = torch._C._set_grad_enabled
autocast_disabled = torch._C._DisableAutocast
is_profiling = torch.autograd._profiler_enabled
is_mkldnn_enabled = torch._C._get_mkldnn_enabled


def is_subclass(tensor: torch.Tensor) -> bool:
    """Whether the tensor's class redefines its ops, so that its memory cannot be read directly."""
    return torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python)
