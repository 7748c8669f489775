"""Training under torch.compile: eager's losses, gradients, dropout masks and statistics, from native code."""

import copy

import pytest
import torch
import torch.nn.functional as F
from models import net, trained
from support import snippets
from torch import nn
from torch.utils.checkpoint import checkpoint

import fxdnn
from fxdnn.runtime.onednn.dnnl import library


def compiled(model, **options):
    return torch.compile(model, backend="fxdnn", fullgraph=True, dynamic=options.pop("dynamic", None), options=options)


def step(model, *args):
    """The output, and the gradients of the arguments and the parameters, for a seeded gradient of the output."""
    torch.manual_seed(1)
    args = [arg.detach().requires_grad_(arg.requires_grad) for arg in args]
    y = model(*args)
    leaves = [leaf for leaf in (*args, *model.parameters()) if leaf.requires_grad]
    return y, *torch.autograd.grad(y, leaves, torch.randn(y.shape).to(y.dtype))


def assert_close(actual, expected):
    for got, want in zip(actual, expected, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        assert (got.double() - want).norm() <= 1e-4 * want.double().norm() + 1e-5


def check(model, *args, **options):
    """Compares a step and the buffers after it with eager's. Returns what the backward pass leaves to PyTorch."""
    twin = copy.deepcopy(model)
    actual, expected = step(compiled(model, **options), *args), step(twin, *args)
    assert actual[0].stride() == expected[0].stride()
    assert_close([*actual, *model.buffers()], [*expected, *twin.buffers()])
    return left_to_pytorch()


def left_to_pytorch():
    ops = [op for op in fxdnn.last_executed_graph().walk() if op.parent_op() and op.parent_op().name == "func.func"]
    names = {op.target if op.name == "fx.call" else op.name for op in ops if op.dialect_name() == "fx"}
    return names - {
        "fx.reshape",
        "fx.permute",
        "fx.slice",
        "fx.expand",
        "aten.as_strided.default",
        "aten.alias.default",
    }


def leaf(*shape):
    return torch.randn(shape, requires_grad=True)


CONVOLUTIONS = {
    "strided, with a row left over": lambda: (nn.Conv2d(5, 19, 3, stride=2), leaf(3, 5, 8, 9)),
    "grouped and dilated 1-D": lambda: (nn.Conv1d(32, 64, 5, padding=3, dilation=2, groups=2), leaf(2, 32, 21)),
    "strided 1x1 of few channels": lambda: (nn.Conv2d(3, 16, 1, stride=2), leaf(8, 3, 64, 64)),
    "of one channel, to one pixel": lambda: (nn.Conv2d(1, 8, 5), leaf(3, 1, 5, 5)),
    "depthwise": lambda: (nn.Conv2d(20, 20, 3, padding=1, groups=20, bias=False), leaf(2, 20, 7, 6)),
    "3-D, of data": lambda: (nn.Conv3d(3, 8, (1, 2, 3)), torch.randn(2, 3, 3, 4, 5)),
    "transposed": lambda: (nn.ConvTranspose2d(8, 6, 3, stride=2, padding=1, output_padding=1), leaf(2, 8, 5, 4)),
    "frozen": lambda: (nn.Conv2d(8, 8, 1, stride=2).requires_grad_(False), leaf(2, 8, 6, 6)),
}


@pytest.mark.parametrize("case", CONVOLUTIONS)
def test_backward_convolutions_are_native(case):
    left = check(*CONVOLUTIONS[case]())
    if library() is None:
        pytest.skip("the gradients are right, but only libdnnl has primitives for them")
    assert left <= {"fx.constant"}


@pytest.mark.onednn
@pytest.mark.parametrize(("size", "pays"), [(30, True), (4, False)])
def test_changing_weights_are_transformed_only_where_that_pays(size, pays):
    check(nn.Conv2d(64, 60, 3, padding=(1, 0)), leaf(2, 64, size + 1, size))
    assert any(op.name == "kernel.winograd" for op in fxdnn.last_executed_graph().ops) == pays


@pytest.mark.filterwarnings("ignore:TF32")
def test_backward_convolutions_without_onednn():
    with torch.backends.mkldnn.flags(enabled=False):
        assert "fx.conv_weight_gradient" in check(*CONVOLUTIONS["grouped and dilated 1-D"]())


NORMS = {
    "far from zero": lambda: (trained(nn.BatchNorm2d(5)), (torch.randn(3, 5, 4, 6) + 30).requires_grad_()),
    "of vectors, not affine": lambda: (nn.BatchNorm1d(7, affine=False, momentum=0.3), leaf(9, 7)),
    "without statistics": lambda: (nn.BatchNorm1d(4, track_running_stats=False), leaf(3, 4, 5)),
    "frozen": lambda: (nn.Sequential(trained(nn.BatchNorm2d(5)).eval()), leaf(3, 5, 4, 6)),
    "of a permuted input": lambda: (trained(nn.BatchNorm1d(5)), leaf(3, 4, 5).mT),
    "between permutes": lambda: (net(lambda m, x: m.n(x.mT).mT.flatten(1), n=nn.BatchNorm1d(5)).train(), leaf(3, 4, 5)),
}


@pytest.mark.filterwarnings("ignore:fxdnn. a model in eval mode")
@pytest.mark.parametrize("case", NORMS)
def test_batch_norm(case):
    assert not check(*NORMS[case]())


def small_resnet():
    def forward(m, x):
        x = F.max_pool2d(m.stem(x), 3, 2, 1)
        x = (m.block(x) + x).relu()
        return m.head(F.avg_pool2d(x, 2).mean((2, 3)))

    stem = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU(inplace=True))
    block = nn.Sequential(nn.Conv2d(16, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16))
    return net(forward, stem=stem, block=block, head=nn.Sequential(nn.Dropout(0.3), nn.Linear(16, 4))).train()


def test_training_and_validation_alternate():
    def history(model, call):
        torch.manual_seed(2)
        optimizer, seen = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, fused=True), []
        for _ in range(3):
            model.train()
            for _ in range(2):
                optimizer.zero_grad()
                loss = F.cross_entropy(call(torch.randn(4, 3, 12, 10)), torch.randint(4, (4,)))
                loss.backward()
                optimizer.step()
                seen += [loss, *(parameter.grad for parameter in model.parameters())]
            model.eval()
            with torch.no_grad():
                seen += [call(torch.randn(4, 3, 12, 10)), *(buffer.clone() for buffer in model.buffers())]
        return [*seen, *model.parameters(), torch.rand(1)]

    model = small_resnet()
    twin = copy.deepcopy(model)
    assert_close(history(model, compiled(model)), history(twin, twin))


def test_two_forward_passes_of_other_sizes_before_one_backward_pass():
    def gradients(model):
        torch.manual_seed(2)
        loss = sum(model(torch.randn(batch, 3, size, 8)).square().sum() for batch, size in ((5, 12), (2, 18)))
        return torch.autograd.grad(loss, list(model.parameters()))

    model = small_resnet()
    assert_close(gradients(compiled(copy.deepcopy(model), dynamic=True)), gradients(model))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_graph_is_retained_after_one_that_was_not(dynamic):
    def gradients(model):
        model(x).square().sum().backward()
        y = model(x)
        y.sum().backward(retain_graph=True)
        y.square().sum().backward()
        return [parameter.grad for parameter in model.parameters()]

    model, x = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2)), torch.randn(3, 4)
    assert_close(gradients(compiled(copy.deepcopy(model), dynamic=dynamic)), gradients(model))


def test_saved_images_stay_channels_last_and_returned_ones_do_not():
    def forward(m, x):
        inner = m.second(m.first(x).relu()).sigmoid()
        return m.third(inner) * inner.view(2, -1).cumsum(1).view_as(inner).tanh()

    convs = {name: nn.Conv2d(8, 8, 3, padding=1) for name in ("first", "second", "third")}
    check(net(forward, **convs).train(), leaf(2, 8, 5, 6))
    main = next(op for op in fxdnn.last_executed_graph().ops if op.sym_name.data == "main")
    assert sum(type.strides == (240, 1, 48, 8) for type in main.function_type.inputs) >= 3
    check(nn.Sequential(convs["first"], nn.ReLU()), leaf(2, 8, 5, 6))


def test_checkpointing():
    def forward(m, x):
        return m.second(checkpoint(lambda x: F.dropout(m.first(x).tanh()), x, use_reentrant=False).sigmoid())

    check(net(forward, first=nn.Conv2d(8, 8, 3), second=nn.Conv2d(8, 8, 1)).train(), leaf(2, 8, 5, 6))


def test_a_transformer_layer_with_dropout():
    layer = nn.TransformerEncoderLayer(16, 2, 24, dropout=0.2, activation="gelu", batch_first=True)
    assert not any("mm" in name or "matmul" in name or "norm" in name for name in check(layer, leaf(3, 5, 16)))


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_dropout_masks(layout):
    model = nn.Sequential(nn.Conv2d(4, 8, 1), nn.Dropout(), nn.Dropout2d(0.2)).to(memory_format=layout)
    check(model, leaf(2, 4, 5, 3).contiguous(memory_format=layout))


def test_derivatives_of_activations():
    functions = (F.relu6, F.leaky_relu, F.hardswish, F.hardsigmoid, F.silu, torch.tanh, torch.sigmoid, F.gelu)
    model = net(lambda m, x: sum(f(x) for f in functions) + x.softmax(0) + x.log_softmax(1)).train()
    check(model, torch.arange(-8.0, 8, 0.5).view(4, 8).requires_grad_())


@pytest.mark.parametrize("autocast", [False, True], ids=["cast", "autocast"])
def test_bf16(autocast):
    model = nn.Sequential(nn.Conv2d(8, 16, 3), nn.BatchNorm2d(16), nn.SiLU(), nn.Conv2d(16, 8, 3), nn.LayerNorm(5))
    x = leaf(4, 8, 9, 9)
    exact = step(copy.deepcopy(model), x)
    model, x = (model, x) if autocast else (model.bfloat16(), x.bfloat16())
    with torch.autocast("cpu", enabled=autocast):
        actual, eager = step(compiled(copy.deepcopy(model)), x), step(model, x)
    assert [t.dtype for t in actual] == [t.dtype for t in eager]
    errors = [torch.cat([(a - b).flatten() for a, b in zip(ts, exact, strict=True)]).norm() for ts in (actual, eager)]
    assert errors[0] <= 2 * errors[1]


def test_a_bf16_window_that_is_wider_than_the_image():
    def of_weight(x, gradient):
        return nn.grad.conv2d_weight(x, (64, 72, 2, 3), gradient, stride=(3, 2), padding=(0, 1))

    args = torch.randn(2, 72, 30, 1).bfloat16(), torch.randn(2, 64, 10, 1).bfloat16()
    exact = of_weight(*(arg.double() for arg in args))
    assert (fxdnn.compile(of_weight, args)(*args) - exact).norm() <= 2**-8 * exact.norm()


def test_the_example_in_the_manual():
    scope = {}
    exec(*snippets("docs/training.md", "python"), scope)
    assert scope["model"][1].num_batches_tracked == 2 and scope["model"][0].weight.grad is not None
    assert_close([scope["y"]], [scope["model"](scope["x"])])


@pytest.mark.parametrize("rows", [0, 3])
def test_a_detached_view_of_a_result_needs_no_gradient(rows):
    def function(x):
        y = x.softmax(1)
        return y, y[:, 1:].detach()

    x = torch.randn(rows, 2, requires_grad=True)
    assert [y.requires_grad for y in compiled(function)(x)] == [y.requires_grad for y in function(x)]
