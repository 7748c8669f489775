"""Compares ordinary programs with eager, under default options and through both entry points."""

import torch
from torch import nn

import fxdnn

NAN, INF = float("nan"), float("inf")


class Fn(nn.Module):
    """`function(*layers, *args)` as a module in eval mode."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)
        self.eval()

    def forward(self, *args):
        return self.function(*self.layers, *args)


def mlp():
    return nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 10)).eval()


def close(got, expected, tolerance=1e-4):
    """The documented bound: a relative error over the whole output, and NaN and infinities in the same places."""
    assert got.shape == expected.shape
    got, expected = got.double(), expected.double()
    for test in torch.isnan, torch.isposinf, torch.isneginf:
        assert torch.equal(test(got), test(expected)), f"{test.__name__}: {test(got).sum()} for {test(expected).sum()}"
    finite = expected.isfinite()
    error, size = (got[finite] - expected[finite]).norm(), expected[finite].norm()
    assert error <= tolerance * size, f"relative error {error / size:.3g}"


def through_both(check, dynamic_shapes=None):
    """Runs `check(compile)` without gradients for each entry point. `compile` takes a model and its arguments."""
    for name, compile in {
        "torch.compile": lambda model, *_: torch.compile(model, backend="fxdnn", dynamic=bool(dynamic_shapes) or None),
        "fxdnn.compile": lambda model, *args: fxdnn.compile(model, args, dynamic_shapes=dynamic_shapes),
    }.items():
        torch.manual_seed(0)
        try:
            with torch.no_grad():
                check(compile)
        except AssertionError as error:
            error.add_note(f"through {name}")
            raise


def like_eager(model, *args, tolerance=1e-4):
    through_both(lambda compile: close(compile(model, *args)(*args), model(*args), tolerance))


def sees(edit, make=mlp):
    """The call after `edit(model)` gives what the edited model does."""

    def check(compile):
        model, x = make(), torch.randn(4, 64)
        compiled = compile(model, x)
        compiled(x)
        edit(model)
        close(compiled(x), model(x))

    through_both(check)
