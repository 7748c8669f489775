"""Models and planted faults, for the commands to name."""

import torch
from models import small_cnn, trained
from torch import nn

from fxdnn.dialects import fx
from fxdnn.passes.engine.patterns import X, ops
from fxdnn.passes.engine.rules import rule


def cnn():
    return small_cnn(), (torch.randn(2, 3, 8, 8),)


class Tower(nn.Module):
    """Has repeated layers, attention, a residual, a norm to fold, state, and an op that only PyTorch has."""

    def __init__(self, depth):
        super().__init__()
        self.norm = trained(nn.BatchNorm1d(16))
        self.stem = nn.Linear(8, 16)
        self.layers = nn.ModuleList(nn.Linear(16, 48) for _ in range(depth))
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        self.calls.add_(1)
        x = self.norm(self.stem(x))[None, None]
        for layer in self.layers:
            x = x + nn.functional.scaled_dot_product_attention(*layer(x).chunk(3, -1))
            x = nn.functional.layer_norm(x, (16,)).cumsum(-1)
        return x * self.calls


def tower(depth=2):
    return Tower(depth).eval(), (torch.randn(4, 8),)


def bare():
    return nn.Linear(8, 4)


def broken():
    raise KeyError("no such checkpoint")


@rule(ops.mul(ops.sin(X), ops.cos(X)))
def double_angle(x):
    """Wrong: it forgets to halve."""
    return fx.pointwise("sin", fx.pointwise("add", x, x))


@rule(ops.mul(ops.sin(X), ops.cos(X)))
def crashing(x):
    return [][0]


@rule(ops.abs(ops.abs(X)))
def abs_twice(x):
    return fx.pointwise("abs", x)


@rule(ops.abs(ops.neg(X)))
def abs_of_negative(x):
    """Wrong."""
    return fx.pointwise("neg", x)
