"""Winograd and fused depthwise kernels against eager, as machine code of each width."""

import pytest
import torch
import torch.nn.functional as F
from kernel_support import generate_for
from torch import nn

import fxdnn
from fxdnn.dialects import kernel
from fxdnn.lowering.choices import Offer
from fxdnn.lowering.to_kernel import depthwise, winograd


class Layer(nn.Module):
    def __init__(self, inputs, outputs, padding=1, bias=True, tail=lambda y, *_: y, groups=1):
        super().__init__()
        torch.manual_seed(0)
        self.conv, self.tail = nn.Conv2d(inputs, outputs, 3, padding=padding, bias=bias, groups=groups), tail

    def forward(self, x, *others):
        return self.tail(self.conv(x), *others)


def image(*shape):
    return torch.randn(shape).contiguous(memory_format=torch.channels_last)


def kernels(compiled, *inputs):
    return [op for op in compiled.graph_for(*inputs).ops if isinstance(op, kernel.WinogradOp | kernel.DepthwiseOp)]


def assert_matches(compiled, model, *inputs):
    torch.testing.assert_close(compiled(*inputs), model(*inputs), rtol=2e-5, atol=2e-5)


def assert_matches_on_any_threads(compiled, model, *inputs):
    threads = torch.get_num_threads()
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            assert_matches(compiled, model, *inputs)
    finally:
        torch.set_num_threads(threads)


@pytest.fixture(autouse=True)
def _without_gradients():
    with torch.no_grad():
        yield


CASES = {
    "odd channels": (4, (4, 4), (1, 37, 9, 11), 45, 1),
    "no padding": (8, (4, 4), (2, 32, 13, 6), 64, 0),
    "wide padding": (16, (4, 4), (3, 50, 5, 17), 33, (2, 4)),
    "one pixel": (16, (2, 2), (1, 48, 1, 1), 80, 1),
    "many blocks": (8, (2, 4), (2, 35, 37, 41), 100, 1),
    "uneven blocks": (16, (4, 2), (5, 64, 21, 19), 96, (0, 1)),
    "one column": (4, (2, 2), (2, 32, 30, 3), 40, 0),
}


@pytest.mark.parametrize(("lanes", "tile", "shape", "outputs", "padding"), CASES.values(), ids=CASES)
def test_winograd_shapes(monkeypatch, lanes, tile, shape, outputs, padding):
    generate_for(monkeypatch, lanes)
    monkeypatch.setattr(winograd, "_offer", lambda *_: Offer(["winograd {}x{}".format(*tile)]))
    model, x = Layer(shape[1], outputs, padding, tail=lambda y, other: F.relu(y + other)), image(*shape)
    other = torch.randn_like(model.conv(x))
    compiled = fxdnn.compile(model, (x, other))
    (definition,) = kernels(compiled, x, other)
    assert [op.name for op in definition.members] == ["kernel.winograd_conv", "fx.add", "fx.relu"]
    assert_matches_on_any_threads(compiled, model, x, other)


@pytest.mark.parametrize(("lanes", "groups", "inputs", "outputs"), [(8, 3, 37, 45), (16, 2, 32, 64)])
def test_winograd_keeps_groups_apart(monkeypatch, lanes, groups, inputs, outputs):
    generate_for(monkeypatch, lanes)
    monkeypatch.setattr(winograd, "_offer", lambda *_: Offer(["winograd 4x4"]))
    model = Layer(groups * inputs, groups * outputs, tail=torch.add, groups=groups)
    x, other = image(2, groups * inputs, 27, 26), image(2, groups * outputs, 27, 26)
    # A window is faint in the last group alone, and a NaN lies in the first.
    x[0, -inputs:, :, 14:], x[1, inputs - 1, 5, 5] = -9999, torch.nan
    compiled = fxdnn.compile(model, (x, other))
    assert kernels(compiled, x, other)[0].members[0].groups == groups
    got, expected = compiled(x, other), model(x, other)
    torch.testing.assert_close(got[..., :13], expected[..., :13], rtol=2e-5, atol=2e-5, equal_nan=True)
    assert_matches_on_any_threads(compiled, model, torch.randn_like(x), other)


def test_a_tail_broadcasts_its_operands():
    def tail(y, channels, pixels, one):
        return F.gelu(2 - y * channels).clamp(-0.1, 1.5) / one - pixels

    model = Layer(32, 61, bias=False, tail=tail)
    inputs = image(2, 32, 12, 10), torch.randn(2, 61, 1, 1), torch.randn(12, 10), torch.tensor(3.0)
    compiled = fxdnn.compile(model, inputs)
    assert_matches(compiled, model, *inputs)
    (row,) = (row for row in compiled.explain().rows if row.op == "winograd_conv")
    assert row.flops == 2 * 2 * 12 * 10 * 61 * 32 * 9
    assert len(kernels(compiled, *inputs)[0].members) == 7


def test_reads_and_writes_slices_of_channels():
    class Dense(Layer):
        def forward(self, x):
            return torch.cat([x, self.conv(x[:, 3:43]).relu()], 1)

    model, x = Dense(40, 56), image(2, 50, 12, 12)
    compiled = fxdnn.compile(model, (x,))
    assert_matches(compiled, model, x)
    (definition,) = kernels(compiled, x)
    assert not definition.inputs[0].is_dense and not definition.outputs[0].is_dense


def test_one_kernel_serves_every_size():
    model, x = Layer(32, 64, tail=F.silu), image(2, 32, 20, 24)
    program = torch.export.export(model, (x,), dynamic_shapes=(dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC),))
    compiled = fxdnn.compile(program, (x,))
    for batch, height, width in ((2, 20, 24), (3, 2, 5), (7, 33, 18)):
        other = image(batch, 32, height, width)
        assert_matches(compiled, model, other)
        assert len(kernels(compiled, other)[0].inputs[0].symbols) == 3


def test_follows_a_changed_weight():
    model, x = Layer(32, 32), image(1, 32, 16, 16)
    compiled = fxdnn.compile(model, (x,))
    compiled(x)
    model.conv.weight.neg_()
    assert_matches(compiled, model, x)


@pytest.mark.parametrize("options", [{"disable": ["winograd"]}, {"generated_kernels": False}])
def test_winograd_can_be_turned_off(options):
    model, x = Layer(32, 32), image(1, 32, 16, 16)
    assert not kernels(fxdnn.compile(model, (x,), **options), x)


class Block(nn.Module):
    """With 0 inputs or outputs, it has no 1x1 conv on that side."""

    def __init__(self, inputs, wide, outputs, taps=3, stride=1, padding=1, bias=True, activation=F.relu6):
        super().__init__()
        torch.manual_seed(0)
        self.expand = inputs and nn.Conv2d(inputs, wide, 1, bias=bias)
        self.depthwise = nn.Conv2d(wide, wide, taps, stride, padding, groups=wide, bias=bias)
        self.project = outputs and nn.Conv2d(wide, outputs, 1, bias=bias)
        self.activation = activation

    def forward(self, x, other=None):
        y = self.activation(self.depthwise(self.activation(self.expand(x)) if self.expand else x))
        y = self.project(y) if self.project else y
        return y if other is None else y + other


BLOCKS = {
    "odd channels": (16, (2, 11, 13), (7, 37, 21), {}),
    "stride 2": (8, (3, 17, 15), (16, 52, 24), {"stride": 2, "activation": torch.sigmoid}),
    "5x5": (4, (2, 9, 22), (5, 18, 3), {"taps": 5, "padding": 2, "bias": False}),
    "no expansion": (8, (2, 14, 9), (0, 27, 40), {"taps": (2, 7), "stride": (1, 3), "padding": (3, 2)}),
    "no projection": (16, (2, 12, 19), (9, 83, 0), {"taps": 5, "stride": 2, "padding": 0, "activation": F.hardswish}),
    "skips rows": (4, (2, 25, 16), (4, 20, 8), {"taps": 2, "stride": 3}),
    "alone": (8, (2, 9, 10), (0, 21, 0), {}),
    "one pixel": (16, (5, 1, 1), (3, 2, 1), {}),
}


@pytest.mark.parametrize(("lanes", "size", "channels", "options"), BLOCKS.values(), ids=BLOCKS)
def test_depthwise_shapes(monkeypatch, lanes, size, channels, options):
    generate_for(monkeypatch, lanes)
    monkeypatch.setattr(depthwise, "_objection", lambda *_: None)
    model, x = Block(*channels, **options), image(size[0], channels[0] or channels[1], *size[1:])
    other = torch.randn_like(model(x))
    compiled = fxdnn.compile(model, (x, other))
    (definition,) = kernels(compiled, x, other)
    assert len(definition.stages) == sum(map(bool, channels))
    assert_matches_on_any_threads(compiled, model, x, other)


STEMS = {
    "colours": (16, (2, 3, 21, 37), 24, (3, 2, 1), torch.contiguous_format),
    "interleaved": (8, (2, 4, 9, 19), 13, ((2, 5), (1, 3), (3, 0)), torch.channels_last),
    "grey": (4, (1, 1, 12, 7), 32, ((1, 7), 1, (0, 4)), torch.contiguous_format),
}


@pytest.mark.parametrize(("lanes", "shape", "wide", "window", "layout"), STEMS.values(), ids=STEMS)
def test_a_stem_joins_the_depthwise_kernel_and_reads_its_source_in_place(
    monkeypatch, lanes, shape, wide, window, layout
):
    generate_for(monkeypatch, lanes)
    monkeypatch.setattr(depthwise, "_objection", lambda *_: None)
    model = nn.Sequential(nn.Conv2d(shape[1], wide, *window), nn.ReLU6(), Block(0, wide, 8 * (lanes > 4)))
    x = torch.randn(shape).contiguous(memory_format=layout)
    compiled = fxdnn.compile(model, (x,), dynamic_shapes=({2: torch.export.Dim.AUTO},))
    assert compiled.explain(x).rows[0].label.startswith("conv + clamp + conv")
    assert_matches_on_any_threads(compiled, model, x)
    assert_matches(compiled, model, torch.cat([x, x], 2))


def test_one_depthwise_kernel_serves_every_batch_and_height():
    model, x = Block(8, 48, 8, stride=2), image(2, 8, 40, 30)
    program = torch.export.export(model, (x,), dynamic_shapes=(dict.fromkeys((0, 2), torch.export.Dim.DYNAMIC),))
    compiled = fxdnn.compile(program, (x,))
    for batch, height in ((2, 40), (3, 5), (7, 18)):
        other = image(batch, 8, height, 30)
        assert_matches(compiled, model, other)
        assert len(kernels(compiled, other)[0].inputs[0].symbols) == 2


def test_depthwise_keeps_nan_in_place_and_can_be_turned_off():
    model, x = Block(8, 48, 8), image(1, 8, 32, 30)
    x[0, 0, 5, 29] = torch.nan
    compiled = fxdnn.compile(model, (x,))
    torch.testing.assert_close(compiled(x), model(x), equal_nan=True)
    assert [row.label for row in compiled.explain().rows] == ["conv + clamp + conv + clamp + conv"]
    assert not kernels(fxdnn.compile(model, (x,), disable=["fused-depthwise"]), x)
