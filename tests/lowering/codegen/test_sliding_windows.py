"""Direct convolutions and pooling against eager, as machine code of each width."""

import math

import pytest
import torch
import torch.nn.functional as F
from kernel_support import generate_for
from torch import nn

import fxdnn
from fxdnn.dialects import kernel
from fxdnn.dialects.kernel.sliding import SlidingOp

pytestmark = pytest.mark.usefixtures("without_onednn")


def check(model, kind, *inputs, others=(), **options):
    """Compiles the model, and returns its one kernel with a window."""
    compiled = fxdnn.compile(model, inputs, disable=["winograd", "fused-depthwise"], **options)
    threads = torch.get_num_threads()
    try:
        for count, arguments in ((1, inputs), (5, inputs), *((3, other) for other in others)):
            torch.set_num_threads(count)
            torch.testing.assert_close(compiled(*arguments), model(*arguments), rtol=2e-5, atol=2e-5, equal_nan=True)
    finally:
        torch.set_num_threads(threads)
    (definition,) = (op for op in compiled.graph_for(*inputs).ops if isinstance(op, SlidingOp))
    assert isinstance(definition, kind)
    return definition


def spoiled(*shape):
    x = torch.randn(shape)
    places = torch.randperm(x.numel())[:3]
    x.view(-1)[places] = torch.tensor([math.nan, math.inf, -math.inf])
    return x


DENSE = {
    "stem": (8, (2, 3, 45, 71), lambda: nn.Conv2d(3, 40, 7, 2, 3)),
    "patches": (16, (1, 3, 35, 32), lambda: nn.Conv2d(3, 70, 8, 8, bias=False)),
    "skipping": (8, (3, 37, 15, 14), lambda: nn.Conv2d(37, 21, 1, 2)),
    "many K blocks": (8, (1, 402, 9, 8), lambda: nn.Conv2d(402, 48, (2, 3), (1, 2), (0, 1))),
    "wide pixels": (16, (1, 128, 7, 7), lambda: nn.Conv2d(128, 96, 3, 1, 1)),
    "far taps": (4, (1, 6, 20, 23), lambda: nn.Conv2d(6, 1, 3, 1, (12, 40), (12, 37))),
    "groups of 8": (16, (2, 24, 19, 40), lambda: nn.Conv2d(24, 24, 3, 2, 1, groups=3)),
    "odd groups": (8, (1, 10, 12, 13), lambda: nn.Conv2d(10, 38, 3, 1, 2, 2, groups=2)),
    "two filters for each channel": (8, (1, 5, 12, 13), lambda: nn.Conv2d(5, 10, 3, 1, 1, groups=5)),
    "one axis": (8, (2, 1, 2003), lambda: nn.Conv1d(1, 32, 10, 5)),
    "long window": (4, (1, 12, 300), lambda: nn.Conv1d(12, 24, 128, padding=64, groups=2)),
    "three axes": (8, (2, 5, 6, 9, 10), lambda: nn.Conv3d(5, 17, (2, 3, 3), (1, 2, 1), 1, (2, 1, 1))),
}
CHANNELWISE = {
    "depthwise": (8, (2, 70, 19, 37), lambda: nn.Conv2d(70, 70, 5, 2, 2, groups=70)),
    "dilated depthwise": (16, (1, 21, 14, 14), lambda: nn.Conv2d(21, 21, (9, 3), 1, 6, (1, 6), groups=21, bias=False)),
    "long depthwise": (4, (2, 3, 700), lambda: nn.Conv1d(3, 3, 31, padding=15, groups=3)),
    "maximum": (8, (2, 19, 30, 41), lambda: nn.MaxPool2d(3, 2, 1, ceil_mode=True)),
    "dilated maximum": (16, (1, 1, 9, 12, 11), lambda: nn.MaxPool3d((2, 3, 1), (3, 1, 2), (1, 1, 0), 2)),
    "average": (8, (1, 130, 12, 14), lambda: nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False)),
    "average with padding": (4, (3, 6, 11, 40), lambda: nn.AvgPool2d((2, 9), (1, 3), (1, 4))),
}


@pytest.mark.parametrize("name", DENSE | CHANNELWISE)
def test_windows_match_eager(monkeypatch, name):
    lanes, shape, layer = (DENSE | CHANNELWISE)[name]
    generate_for(monkeypatch, lanes)
    check(
        layer(),
        kernel.ConvOp if name in DENSE else kernel.ChannelwiseOp,
        torch.randn(shape),
        others=[[spoiled(*shape)]],
    )


def test_a_maximum_keeps_the_first_zero_and_never_takes_the_padding():
    model, x = nn.MaxPool2d(3, 1, 1), torch.tensor([0.0, -0.0, -math.inf, -math.inf])[torch.randint(4, (1, 9, 7, 7))]
    assert torch.equal(fxdnn.compile(model, (x,))(x).view(torch.int32), model(x).view(torch.int32))


class Tailed(nn.Module):
    def __init__(self, groups):
        super().__init__()
        self.conv = nn.Conv2d(20, 20, 3, 2, groups=groups)

    def forward(self, x, gate, pixels):
        return F.silu(self.conv(F.pad(x[:, 2:22], (0, 3, 2, 0))) * gate) - pixels


@pytest.mark.parametrize(("groups", "kind"), [(2, kernel.ConvOp), (20, kernel.ChannelwiseOp)])
def test_a_tail_uneven_padding_and_a_source_with_gaps(groups, kind):
    x = torch.randn(2, 25, 9, 10).contiguous(memory_format=torch.channels_last)
    definition = check(Tailed(groups), kind, x, torch.randn(2, 20, 1, 1), torch.randn(5, 6))
    assert len(definition.members) == 4 and not definition.inputs[0].is_dense


@pytest.mark.parametrize(
    ("layer", "kind"),
    [
        (lambda: nn.Conv2d(8, 24, 3, 2, 1), kernel.ConvOp),
        (lambda: nn.AvgPool2d(3, 2, 1, count_include_pad=False), kernel.ChannelwiseOp),
    ],
)
def test_one_kernel_serves_every_size(layer, kind):
    others = [[torch.randn(batch, 8, *size)] for batch, *size in ((5, 3, 4), (2, 40, 131), (3, 70, 5))]
    shapes = (dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC),)
    definition = check(layer(), kind, torch.randn(2, 8, 20, 24), others=others, dynamic_shapes=shapes)
    assert len(definition.inputs[0].symbols) == 3


def test_weights_that_are_inputs():
    class Given(nn.Module):
        def forward(self, x, weight):
            return F.conv1d(x, weight, stride=2)

    first, second = ([torch.randn(2, 6, 30), torch.randn(7, 6, 3)] for _ in range(2))
    check(Given(), kernel.ConvOp, *first, others=[second])


def test_the_interpreter_unpacks_the_weights():
    model, x = nn.Conv1d(20, 38, 3, 2, groups=2), torch.randn(3, 20, 15)
    lowered = fxdnn.compile(model, (x,)).graph_for(x)
    assert any(isinstance(op, kernel.ConvOp) for op in lowered.ops)
    torch.testing.assert_close(fxdnn.interpret(lowered, model.weight, model.bias, x)[0], model(x))
