"""Without libdnnl, a transposed convolution whose windows tile its result runs on generated kernels."""

import pytest
import torch
from models import assert_matches, check, op_counts
from torch import nn

import fxdnn

pytestmark = pytest.mark.usefixtures("without_onednn")

SPLIT = {
    "1d": (lambda: nn.ConvTranspose1d(5, 3, 4, 4), (2, 5, 7)),
    "2d": (lambda: nn.ConvTranspose2d(6, 20, (2, 3), (2, 3), bias=False), (2, 6, 5, 7)),
    "3d": (lambda: nn.ConvTranspose3d(4, 3, (1, 2, 3), (1, 2, 3)), (1, 4, 2, 3, 4)),
    "one pixel": (lambda: nn.ConvTranspose2d(8, 1, 2, 2), (1, 8, 1, 1)),
    "one tap": (lambda: nn.ConvTranspose2d(3, 4, 1), (2, 3, 4, 5)),
}
KEPT = {
    "padding": {"padding": 1},
    "output padding": {"output_padding": 1},
    "padding that the output's makes up for": {"dilation": 2, "padding": 1, "output_padding": 1},
    "groups": {"groups": 2},
}


@pytest.mark.parametrize(("make", "shape"), SPLIT.values(), ids=SPLIT)
def test_it_is_split(make, shape):
    assert "fx.conv_transpose" not in op_counts(check(make().eval(), torch.randn(shape)))


@pytest.mark.parametrize("window", KEPT.values(), ids=KEPT)
def test_other_windows_are_kept(window):
    model = nn.ConvTranspose2d(4, 6, 2, 2, **window).eval()
    assert "fx.conv_transpose" in op_counts(check(model, torch.randn(2, 4, 5, 3)))


def test_changing_sizes_in_channels_last_with_a_tail_and_a_nan():
    model = nn.Sequential(nn.ConvTranspose2d(6, 4, 2, 2), nn.BatchNorm2d(4), nn.ReLU()).eval()
    compiled = fxdnn.compile(model)
    for batch, height, width in (2, 5, 7), (1, 3, 4), (3, 2, 1):
        x = torch.randn(batch, 6, height, width).contiguous(memory_format=torch.channels_last)
        x[0, 1, 1, 0] = torch.nan
        assert_matches(compiled, model, x)
        assert "fx.conv_transpose" not in op_counts(fxdnn.last_executed_graph())
