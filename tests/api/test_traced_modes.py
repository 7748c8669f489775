import torch
from torch.testing import assert_close

import fxdnn


class Doubling(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        return result * 2 if function is torch.nn.functional.silu else result


def test_a_program_that_was_traced_under_a_mode_ends_with_it():
    model, x = torch.nn.SiLU(), torch.randn(4)
    compiled = fxdnn.compile(model)
    with Doubling():
        assert_close(compiled(x), model(x))
    assert_close(compiled(x), model(x))


def test_a_mode_that_is_entered_after_the_trace_counts():
    model, x = torch.nn.SiLU(), torch.randn(4)
    compiled = fxdnn.compile(model, (x,))
    with Doubling():
        assert_close(compiled(x), model(x))
    assert_close(compiled(x), model(x))
