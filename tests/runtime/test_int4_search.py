"""The search for int4's scales and offsets."""

import math

import pytest
import torch

from fxdnn.runtime.jit.int4_search import to_int4


def restored(weight, magnitudes=None):
    pairs, scales, offsets = to_int4(weight, magnitudes)
    levels = torch.stack([pairs & 15, pairs >> 4], -1).view(len(weight), -1, 32)
    return (levels * scales.float()[..., None] + offsets[..., None]).flatten(1)


def test_it_beats_levels_from_the_least_weight_to_the_greatest():
    torch.manual_seed(0)
    groups = torch.randn(301, 3, 32)
    low, high = groups.aminmax(dim=2, keepdim=True)
    step = (high - low) / 15
    plain = ((groups - low) / step).round() * step + low
    assert (restored(groups.flatten(1)) - groups.flatten(1)).norm() < 0.94 * (plain - groups).norm()


def test_weights_that_lie_on_16_levels_are_kept():
    weight = (torch.arange(64.0) * 7 % 16 * 0.25 - 3).expand(2, 64).contiguous()
    assert torch.equal(restored(weight), weight)


@pytest.mark.parametrize("odd", [0, math.nan, math.inf])
def test_magnitudes_that_say_nothing_spoil_no_weight(odd):
    torch.manual_seed(0)
    weight, magnitudes = torch.randn(16, 64), torch.ones(64)
    magnitudes[3] = magnitudes[32:] = odd
    assert (restored(weight, magnitudes) - weight).norm() < 0.12 * weight.norm()
