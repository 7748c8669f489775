"""Under `torch.compile`: PyTorch's modes, Inductor's options, and the profiler."""

import torch
from models import profiled

import fxdnn
from fxdnn.dialects.kernel import LaunchOp


def test_the_profiler_shows_each_kernel_under_its_own_name():
    compiled = torch.compile(lambda x, y: ((x * 2).sin() + 1, (y + 1).cos() * y), backend="fxdnn")
    ran = profiled(compiled, torch.randn(64, 64), torch.randn(32, 48))
    launched = {op.kernel.name for op in fxdnn.last_executed_graph().walk() if isinstance(op, LaunchOp)}
    assert len(launched) == 2 and ran == {f"fxdnn::kernel.{name}": 1 for name in launched}
