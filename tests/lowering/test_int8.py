"""Quantized models against eager. Most are written with PyTorch's ops, as torchao's PT2E flow would leave them."""

import pytest
import torch
import torch.ao.quantization.fx._decomposed
import torch.nn.functional as F
from kernel_support import generate_for
from models import both_entry_points, check, net, op_counts, profiled, trained
from support import parse, run_with_isa, seeded_arguments, snippets
from torch import nn

import fxdnn
from fxdnn.programs import program_of
from fxdnn.runtime.onednn.primitives import has_vnni

ops = torch.ops.quantized_decomposed
U8, I8 = torch.uint8, torch.int8
PRODUCTS = ("onednn.convolution", "onednn.inner_product")
needs_vnni = pytest.mark.skipif(not has_vnni(), reason="without VNNI, no product runs in int8")


def bounds(dtype):
    return (0, 255) if dtype is U8 else (-128, 127)


def quantize(x, scale, zero_point, dtype=U8, high=None):
    return ops.quantize_per_tensor(x, scale, zero_point, bounds(dtype)[0], high or bounds(dtype)[1], dtype)


def dequantize(x, scale, zero_point):
    return ops.dequantize_per_tensor(x, scale, zero_point, *bounds(x.dtype), x.dtype)


def rounded(x, scale, zero_point, dtype=U8, high=None):
    return dequantize(quantize(x, scale, zero_point, dtype, high), scale, zero_point)


def dynamic(x, dtype=U8, choose=ops.choose_qparams.tensor):
    parameters = (*choose(x, *bounds(dtype), 2.0**-12, dtype), *bounds(dtype), dtype)
    return ops.dequantize_per_tensor.tensor(ops.quantize_per_tensor.tensor(x, *parameters), *parameters)


class Layer(nn.Module):
    """A conv or linear. With scales that are powers of two, eager's sums are exact, and so must fxdnn's be."""

    def __init__(self, *shape, per_channel=True, bias=True, **options):
        super().__init__()
        self.per_channel, self.options = per_channel, options
        self.register_buffer("weight", torch.randint(-128, 128, shape, dtype=I8))
        self.register_buffer("scales", 2.0 ** -torch.randint(9, 11, shape[:1]).float())
        self.register_buffer("zero_points", torch.zeros(shape[0], dtype=torch.int64))
        # The odd part keeps results off the ties between two integers.
        self.register_buffer("bias", torch.randint(-64, 64, shape[:1]) / 64 + 2.0**-17 if bias else None)

    def forward(self, x):
        if self.per_channel:
            weight = ops.dequantize_per_channel(self.weight, self.scales, self.zero_points, 0, -128, 127, I8)
        else:
            weight = dequantize(self.weight, 2.0**-10, 0)
        return (F.linear, F.conv1d, F.conv2d, F.conv3d)[weight.dim() - 2](x, weight, self.bias, **self.options)


def int8_products(graph):
    return sum(op.name in PRODUCTS and op.scales is not None for op in graph.walk())


def assert_in_int8(graph, count=1):
    assert int8_products(graph) == count


@pytest.mark.parametrize(("dtype", "zero_point", "high"), [(U8, 0, None), (U8, 131, 200), (I8, -7, None)])
def test_conversions_are_exact(dtype, zero_point, high):
    ties = torch.arange(-300, 300) * 0.05 + 0.025
    x = torch.cat([torch.randn(401) * 5, ties, torch.tensor([torch.inf, -torch.inf, 3e38, -0.0])])

    def forward(self, x):
        integers = quantize(x, 0.05, zero_point, dtype, high)
        return integers, dequantize(integers, 0.05, zero_point)

    model = net(forward)
    for run in (fxdnn.compile(model, (x,)), fxdnn.compile(model, (x,), opt_level=0)):
        assert all(map(torch.equal, run(x), model(x)))
    assert op_counts(check(model, x))["kernel.launch"] == 1


def test_conversions_per_channel():
    def forward(self, x, scales, zero_points):
        integers = ops.quantize_per_channel(x, scales, zero_points, 1, -128, 127, I8)
        return integers, ops.dequantize_per_channel(integers, scales, zero_points, 1, -128, 127, I8)

    graph = check(net(forward), torch.randn(3, 5, 7), torch.rand(5) / 20 + 0.01, torch.randint(-9, 9, (5,)))
    assert not op_counts(graph)["fx.call"]


def test_parameters_and_integers_that_are_written():
    def forward(self, p, x):
        scale, zero_point = torch.full((1,), 0.05, dtype=torch.float64), torch.full((1,), 3)
        zero_point[:1].add_(47)
        shifted = ops.dequantize_per_tensor.tensor(p, scale, zero_point, 0, 255, U8)
        integers = quantize(x, 0.05, 0, high=100)
        integers[0] += 100
        return quantize(shifted, 0.05, 3), quantize(dequantize(integers, 0.05, 0), 0.05, 0, high=100)

    check(net(forward), torch.randint(256, (9,), dtype=U8), torch.randn(3, 8) * 3)


LAYERS = {
    "padded": ((2, 3, 9, 8), (20, 3, 3, 3), {"padding": (1, 2), "stride": 2}, U8, 117),
    "signed": ((1, 16, 6, 6), (8, 16, 3, 3), {"padding": 2, "dilation": 2, "per_channel": False}, I8, -5),
    "depthwise": ((1, 24, 7, 7), (24, 1, 3, 3), {"padding": 1, "groups": 24}, U8, 40),
    "odd groups": ((1, 6, 5, 5), (10, 3, 3, 3), {"groups": 2}, U8, 0),
    "one channel": ((2, 1, 7, 7), (4, 1, 3, 3), {}, U8, 9),
    "one pixel": ((1, 8, 3, 3), (16, 8, 3, 3), {}, U8, 0),
    "1d": ((2, 8, 11), (5, 8, 3), {"padding": 1}, I8, 0),
    "3d": ((1, 4, 3, 4, 5), (6, 4, 2, 2, 2), {"padding": (0, 1, 1)}, U8, 255),
    "linear": ((2, 5, 67), (33, 67), {}, U8, 128),
    "vector": ((40,), (7, 40), {"per_channel": False}, I8, 11),
}


def checked_layer(name):
    shape, weight, options, dtype, zero_point = LAYERS[name]
    model = net(
        lambda self, x: quantize(self.layer(rounded(x, 2.0**-5, zero_point, dtype)), 2.0**-4, 100, dtype),
        layer=Layer(*weight, **options),
    )
    return check(model, torch.randn(shape))


@needs_vnni
@pytest.mark.parametrize("name", LAYERS)
def test_layers(name):
    assert_in_int8(checked_layer(name))


TAILS = {
    "relu at the lower bound": lambda y, r: quantize(y.relu(), 2.0**-5, 0),
    "relu above it": lambda y, r: quantize(y.relu(), 2.0**-5, -20, I8),
    "relu6 in a short range": lambda y, r: quantize(F.relu6(y), 2.0**-5, 3, high=127),
    "residual": lambda y, r: quantize((y + dequantize(r, 2.0**-6, 77)).relu(), 2.0**-4, 0),
    "residual after relu": lambda y, r: quantize(dequantize(r, 2.0**-6, 77) + y.relu(), 2.0**-4, 30),
    "residual into float": lambda y, r: F.gelu(F.silu(y) + dequantize(r, 0.013, 200)) * 3,
}


@needs_vnni
@pytest.mark.parametrize("name", TAILS)
@pytest.mark.parametrize("kernel", [(), (1, 1)], ids=["linear", "conv"])
def test_tails_are_fused(name, kernel):
    model = net(
        lambda self, x, r: TAILS[name](self.layer(dequantize(x, 2.0**-6, 120)), r), layer=Layer(16, 16, *kernel)
    )
    x, residual = (torch.randint(256, (2, 16, 3, 16), dtype=U8) for _ in range(2))
    graph = check(model, x, residual)
    assert_in_int8(graph)
    assert not op_counts(graph)["kernel.launch"]


@pytest.mark.parametrize("shape", [(16, 16, 3, 3), (256, 256)], ids=["conv", "linear"])
def test_products_in_f32_round_in_their_tails(shape):
    def forward(self, x):
        return rounded(self.layer(dequantize(x, 2.0**-6, 120)), 2.0**-4, 77, high=200)

    x = torch.randint(256, (1, 16, 5, 256), dtype=U8)
    graph = check(net(forward, layer=Layer(*shape)), x, disable=["int8-for-host"])
    assert not int8_products(graph) and "fx.quantize" not in str(graph)


@pytest.mark.onednn
def test_one_channel_in_f32_stays_on_onednn():
    assert op_counts(check(nn.Conv2d(1, 16, 3, 2, 1), torch.randn(2, 1, 20, 20)))["onednn.convolution"] == 1


def test_asymmetric_weights_stay_narrow():
    layer = Layer(64, 256)
    layer.zero_points.random_(-100, 100)
    graph = check(net(lambda self, x: self.layer(rounded(x, 2.0**-5, 99)), layer=layer), torch.randn(3, 256))
    assert not int8_products(graph) and "i8" in [
        t.dtype for op in graph.ops if op.name == "kernel.linear" for t in op.inputs
    ]


@needs_vnni
def test_signed_integers_from_the_caller():
    model = net(lambda self, x: self.layer(dequantize(x, 0.02, -128)), layer=Layer(9, 30, bias=False))
    assert_in_int8(check(model, torch.randint(-128, 128, (4, 30), dtype=I8)))


@needs_vnni
@pytest.mark.parametrize("between", [lambda x: rounded(x, 2.0**-4, 90), lambda x: x], ids=["each step", "at the end"])
def test_pooling_and_concat_stay_in_int8(between):
    def forward(self, x):
        x = rounded(x, 2.0**-5, 128)
        parts = [between(layer(x)) for layer in (self.left, self.right)]
        pooled = rounded(F.max_pool2d(between(torch.cat(parts, 1)), 3, 2, 1), 2.0**-4, 90)
        return self.head(rounded(rounded(F.avg_pool2d(pooled, 3), 2.0**-4, 90).flatten(1), 2.0**-4, 90))

    model = net(forward, left=Layer(16, 8, 1, 1), right=Layer(16, 8, 1, 1), head=Layer(5, 128))
    graph = check(model, torch.randn(1, 8, 12, 12))
    assert_in_int8(graph, 3)
    moves = [op for op in graph.walk() if op.name in ("onednn.pooling", "onednn.concat")]
    assert [op.type.dtype for op in moves] == ["ui8"] * 3


@needs_vnni
@pytest.mark.parametrize("dtype", [U8, I8])
@pytest.mark.parametrize("choose", [ops.choose_qparams.tensor, ops.choose_qparams_symmetric.tensor])
def test_dynamic_quantization(dtype, choose):
    model = net(lambda self, x: self.layer(dynamic(x * 2, dtype, choose)).relu(), layer=Layer(24, 300))
    x = torch.randn(2, 120, 300) + 1
    compiled = fxdnn.compile(model, (x,))
    for given in (x, x.abs() + 1, -x.abs(), torch.zeros_like(x)):
        torch.testing.assert_close(compiled(given), model(given), rtol=1e-4, atol=1e-4)
    graph = compiled.graph_for(x)
    assert_in_int8(graph)
    kernels = [{op.name for op in loop.members} for loop in graph.ops if loop.name == "kernel.loop"]
    (finder,) = [names for names in kernels if names & {"fx.amax", "fx.neg", "fx.quantize"}]
    assert {"fx.amax", "fx.quantize"} <= finder and "fx.mul" not in finder
    assert not any(name.startswith("aten::") for name in profiled(compiled, x))


@needs_vnni
def test_layers_that_differ_in_scales_are_one_function():
    def forward(self, x):
        x = rounded(x, 2.0**-5, 128)
        for n, (first, second) in enumerate(zip(self.first, self.second, strict=True)):
            x = rounded(second(rounded(first(x).relu(), 2.0 ** -(4 + n % 2), 0)) + x, 2.0 ** -(3 + n % 3), 100 + n)
        return x

    layers = {name: nn.ModuleList(Layer(8, 8, 3, 3, padding=1) for _ in range(4)) for name in ("first", "second")}
    graph = check(net(forward, **layers), torch.randn(1, 8, 5, 5))
    assert op_counts(graph)["onednn.convolution"] <= 4


@needs_vnni
def test_dynamic_shapes():
    model = net(lambda self, x: self.layer(rounded(x, 2.0**-5, 99)), layer=Layer(8, 4, 3, 3, padding=1))
    sizes = {axis: torch.export.Dim(f"size{axis}", min=2) for axis in (0, 2)}
    compiled = fxdnn.compile(model, (torch.randn(2, 4, 6, 5),), dynamic_shapes=(sizes,))
    for shape in ((3, 4, 9, 5), (5, 4, 2, 5)):
        x = torch.randn(shape)
        assert torch.equal(compiled(x), model(x))
    assert_in_int8(compiled.graph_for(x))


@needs_vnni
@both_entry_points
def test_weights_stay_live(build):
    model, x = net(lambda self, x: self.layer(rounded(x, 2.0**-5, 99)), layer=Layer(8, 12)), torch.randn(3, 12)
    compiled = build(model, (x,))
    with torch.no_grad():
        compiled(x)
        model.layer.load_state_dict(Layer(8, 12).state_dict())
        assert torch.equal(compiled(x), model(x))
        assert_in_int8(fxdnn.last_executed_graph())
        model.layer.zero_points[2] = 5
        with pytest.raises(fxdnn.FxdnnError, match=r"zero points of the weight.* were 0 when it was compiled"):
            compiled(x)
    assert not int8_products(check(model, x))


def test_extreme_products_do_not_saturate():
    """Without VNNI, oneDNN's sums would, so the products must run in f32."""
    for layer, shape in ((Layer(32, 256), (20, 256)), (Layer(32, 32, 3, 3), (1, 32, 6, 6))):
        layer.weight[:16], layer.weight[16:] = 127, -128
        model = net(lambda self, x: self.layer(rounded(x, 2.0**-5, 0)), layer=layer)
        assert int8_products(check(model, torch.full(shape, 8.0))) == has_vnni()


without_vnni = pytest.mark.skipif(has_vnni(), reason="test_without_vnni runs it")


@without_vnni
@pytest.mark.parametrize("name", ["padded", "depthwise", "linear"])
def test_layers_run_in_f32_without_vnni(name):
    assert not int8_products(checked_layer(name))


@pytest.mark.parametrize(
    "round_input",
    [lambda x: rounded(x, 2.0**-5, 3), lambda x: rounded(x, 2.0**-5, 0, I8), dynamic],
    ids=["unsigned", "symmetric", "dynamic"],
)
def test_linears_take_the_generated_kernel_where_onednn_would_saturate(round_input, monkeypatch):
    monkeypatch.setattr("fxdnn.runtime.onednn.primitives.has_vnni", lambda: False)
    generate_for(monkeypatch, 8)
    layer, x = Layer(70, 100), torch.randn(2, 5, 100) * 3
    layer.weight[:2], layer.weight[2:4], x[0, 0], x[0, 1] = 127, -128, 9, 0
    model = net(lambda self, x: self.layer(round_input(x)).relu(), layer=layer)
    compiled = fxdnn.compile(model, (x,))
    torch.testing.assert_close(compiled(x), model(x), rtol=1e-5, atol=1e-4)
    assert torch.equal(compiled(x)[0, 1], layer.bias.relu())
    report = compiled.explain()
    assert report.rows[-1].implementation == "int8 by int8 weights" and "Precision" not in str(report)


@pytest.mark.onednn
@without_vnni
def test_lowered_products_are_refused_without_vnni():
    module = parse("""
    !y = !fx.tensor<f32[4, 4]>
    func.func @main(%x: !fx.tensor<ui8[4, 4]>, %w: !fx.tensor<i8[4, 4]>, %s: !fx.tensor<f32[4]>) -> !y {
      %y = onednn.inner_product(%x, %w, scales = %s) : !y
      func.return %y : !y
    }""")
    with pytest.raises(fxdnn.FxdnnError, match=r"no implementation of onednn\.inner_product"):
        program_of(module)(seeded_arguments(module))


_WITHOUT_VNNI = """
import test_int8
assert not test_int8.has_vnni()
test_int8.test_extreme_products_do_not_saturate()
test_int8.test_layers_run_in_f32_without_vnni("padded")
test_int8.test_lowered_products_are_refused_without_vnni()
"""


@pytest.mark.skipif(not has_vnni(), reason="this process has no VNNI already")
@pytest.mark.parametrize("isa", ["AVX2", "AVX512_CORE"])
def test_without_vnni(isa):
    run_with_isa(isa, _WITHOUT_VNNI)


@needs_vnni
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("is_dynamic", [False, True])
def test_pt2e_models(is_dynamic):
    pt2e = pytest.importorskip("torchao.quantization.pt2e.quantize_pt2e")
    from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86

    def forward(self, x):
        x = F.max_pool2d(self.norm(self.stem(x)).relu(), 2)
        x = (self.conv(x) + x).relu()
        return self.head(F.adaptive_avg_pool2d(x, 1).flatten(1))

    convs = {"stem": nn.Conv2d(3, 16, 3, padding=1), "conv": nn.Conv2d(16, 16, 3, padding=1)}
    model, x = net(forward, **convs, norm=trained(nn.BatchNorm2d(16)), head=nn.Linear(16, 32)), torch.randn(8, 3, 8, 8)
    config = x86.get_default_x86_inductor_quantization_config(is_dynamic=is_dynamic)
    quantizer = x86.X86InductorQuantizer()
    quantizer.set_module_type_qconfig(nn.Linear, config) if is_dynamic else quantizer.set_global(config)
    with torch.no_grad():
        expected = model(x)
        observed = pt2e.prepare_pt2e(torch.export.export(model, (x,)).module(), quantizer)
        observed(x)
        quantized = pt2e.convert_pt2e(observed)
        for compiled in (fxdnn.compile(quantized, (x,)), torch.compile(quantized, backend="fxdnn", fullgraph=True)):
            assert (compiled(x) - expected).norm() <= 1.3 * (quantized(x) - expected).norm()
            assert_in_int8(fxdnn.last_executed_graph(), 1 if is_dynamic else 3)
            assert not op_counts(fxdnn.last_executed_graph())["fx.call"]


@needs_vnni
@pytest.mark.filterwarnings("ignore")
def test_the_example_in_the_manual():
    pytest.importorskip("torchao")
    scope = {}
    exec(*snippets("docs/quantization.md", "python"), scope)
    assert_in_int8(scope["compiled"].graph_for(scope["x"]), 2)


@needs_vnni
def test_nan_reaches_a_float_result_through_the_tail():
    def forward(self, x, skip):
        return (self.layer(rounded(x, 2.0**-5, 128)) + skip).relu()

    model, x, skip = net(forward, layer=Layer(16, 8)), torch.randn(4, 8), torch.randn(4, 16)
    skip[0, :3] = torch.tensor([torch.nan, torch.inf, -torch.inf])
    x[1, 0], model.layer.bias[5] = torch.nan, torch.nan
    assert_in_int8(check(model, x, skip))


@pytest.mark.parametrize("width", [8, 256])
def test_no_nan_comes_back_from_an_integer(width):
    model = net(lambda self, x: rounded(self.fc(x), 2.0**-5, 128), fc=nn.Linear(width, width))
    x = torch.zeros(4, width)
    x[0, 0], x[1, 0] = torch.nan, torch.inf
    assert sum(op_counts(check(model, x))[name] for name in ("kernel.launch", *PRODUCTS)) == 1
