"""Compiling takes no memory in proportion to its example, and still learns eager's strides."""

import pytest
import torch
import torch.nn.functional as F

import fxdnn
from fxdnn.frontend.importer import real_layouts

SHAPE = (2, 40, 48, 56)
OPS = {
    "pointwise": lambda x: x.relu() + x[:, :1],
    "softmax": lambda x: x.softmax(1),
    "roll": lambda x: x.roll(1, 2),
    "pool": lambda x: F.max_pool2d(x, 2),
    "mean": lambda x: x.mean((2, 3), keepdim=True),
    "batch norm": lambda x: F.batch_norm(x, torch.zeros(40), torch.full((40,), 2.0)),
    "group norm": lambda x: F.group_norm(x, 4),
    "layer norm": lambda x: F.layer_norm(x, (56,)),
    "resize": lambda x: F.interpolate(x, scale_factor=2.0, mode="bilinear"),
    "convolution": lambda x: F.conv2d(x, torch.full((24, 40, 3, 3), 2.0)),
}
LAYOUTS = {
    "channels last": lambda: torch.randn(SHAPE).contiguous(memory_format=torch.channels_last),
    "permuted": lambda: torch.randn(48, 2, 56, 40).permute(1, 3, 0, 2),
    "sliced": lambda: torch.randn(2, 48, 112, 40).permute(0, 3, 1, 2)[..., ::2],
    "expanded": lambda: torch.randn(2, 1, 56, 48).mT.expand(SHAPE),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_miniatures_give_the_strides_of_the_full_size(layout, monkeypatch):
    x, made, ones = LAYOUTS[layout](), [], torch.ones

    def model(x):
        return [op(x) for op in OPS.values()]

    def noted(*size, **options):
        made.append(size[0])
        return ones(*size, **options)

    monkeypatch.setattr(real_layouts, "_LARGE", 1000)
    with monkeypatch.context() as patch:
        patch.setattr(torch, "ones", noted)
        compiled = fxdnn.compile(model, (x,), opt_level=0)
    assert 1000 < max(made) < x.numel() / 4
    for name, got, expected in zip(OPS, compiled(x), model(x), strict=True):
        assert got.squeeze().stride() == expected.squeeze().stride(), name
