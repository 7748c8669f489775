import gc
from itertools import combinations

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from models import assert_matches, check, net, small_cnn
from support import parse, run_with_isa
from torch import nn
from torch.export import Dim

import fxdnn
from fxdnn.dialects.support.strides import reshaped_strides
from fxdnn.programs import program_of
from fxdnn.runtime import arena
from fxdnn.runtime.executor import program as programs
from fxdnn.runtime.executor.counters import counts
from fxdnn.runtime.jit import compiler
from fxdnn.runtime.onednn import dnnl, primitives
from fxdnn.runtime.tensors import type_of

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)


@seeded
@given(st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 20), st.integers(0, 8)), max_size=30))
def test_buffers_that_live_together_never_overlap(spans):
    buffers = [arena.Lifetime(size, first, first + length) for size, first, length in spans]
    offsets, total = arena.place(buffers)
    assert total >= arena.peak(buffers)
    assert all(
        start % arena.ALIGNMENT == 0 and start + b.nbytes <= total for b, start in zip(buffers, offsets, strict=True)
    )
    for (a, at_a), (b, at_b) in combinations(zip(buffers, offsets, strict=True), 2):
        if a.first <= b.last and b.first <= a.last:
            assert min(at_a + a.nbytes, at_b + b.nbytes) <= max(at_a, at_b)


def test_a_chain_needs_two_buffers():
    assert arena.place([arena.Lifetime(640, step, step + 1) for step in range(50)])[1] == 1280


@pytest.mark.parametrize("scratch", [3, 6, 10, 15, 30])
def test_a_transformer_takes_only_its_live_bytes_whatever_the_scratch_of_its_attention(scratch):
    layer = [(6, 0, 3), (18, 1, 2), (6, 2, 3), (scratch, 2, 2), (6, 3, 4), (6, 4, 6), (24, 5, 6), (6, 6, 7)]
    buffers = [arena.Lifetime(64 * size, n + first, n + last) for n in (0, 7, 14) for size, first, last in layer]
    assert arena.place(buffers)[1] == arena.peak(buffers)


@seeded
@given(st.lists(st.integers(1, 4), min_size=1, max_size=4), st.randoms(use_true_random=False))
def test_reshapes_are_views_exactly_where_pytorch_says(shape, random):
    x = torch.empty(shape).permute(random.sample(range(len(shape)), len(shape)))[..., :: random.choice((1, 2))]
    sizes = [factor for size in x.shape for factor in ((2, 2) if size == 4 else (size,))]
    cuts = sorted(random.choices(range(len(sizes) + 1), k=2))
    target = [int(torch.tensor(sizes[a:b]).prod()) for a, b in zip((0, *cuts), (*cuts, None), strict=True)]
    viewed = x.reshape(target)
    expected = type_of(viewed).strides if viewed.data_ptr() == x.data_ptr() else None
    assert reshaped_strides(x.shape, type_of(x).strides, target) == expected


RELU = """
func.func @main(%x: !fx.tensor<f32[s0, 4]>) -> !fx.tensor<f32[s0, 4]> {
  %y = onednn.eltwise(%x, relu) : !fx.tensor<f32[s0, 4]>
  func.return %y : !fx.tensor<f32[s0, 4]>
}
"""


@pytest.mark.onednn
def test_plans_are_kept_by_shape_and_strides_in_a_bounded_cache(monkeypatch):
    monkeypatch.setattr(programs, "MAX_PLANS", 3)
    program, misses, before = program_of(parse(RELU)), [], counts.misses
    for x in map(torch.randn, ((2, 4), (3, 4), (2, 4), (4, 4), (5, 4), (2, 4), (3, 4))):
        torch.testing.assert_close(program([x])[0], x.relu())
        misses.append(counts.misses - before)
    assert misses == [1, 2, 2, 3, 4, 4, 5]
    strided = torch.randn(4, 3).t()
    torch.testing.assert_close(program([strided])[0], strided.relu())
    assert counts.misses - before == 6


def test_a_symbolic_view_cannot_leave_its_tensor():
    text = RELU.replace(
        "  %y = onednn.eltwise(%x",
        '  %v = fx.slice(%x, dim = 0, start = expr("s0 // 2")) : !fx.tensor<f32[s0, 4]>\n  %y = onednn.eltwise(%v',
    )
    with pytest.raises(fxdnn.FxdnnError, match="leaves its tensor"):
        program_of(parse(text))([torch.randn(3, 4)])


def test_a_weight_is_repacked_where_a_shape_needs_another_layout():
    model = nn.Sequential(nn.Linear(256, 384), nn.ReLU(), nn.Linear(384, 128)).eval()
    compiled = fxdnn.compile(model, (torch.randn(2, 256),), dynamic_shapes=({0: Dim("rows")},))
    for rows in (2, 1, 33, 700, 2):
        assert_matches(compiled, model, torch.randn(rows, 256))
        assert not any(row.implementation.startswith("ref") for row in compiled.explain().rows)


def test_a_failure_in_native_code_leaves_the_model_usable():
    model = nn.Sequential(nn.Embedding(9, 8), *(nn.Linear(8, 8) for _ in range(5))).eval()
    compiled = fxdnn.compile(model, (torch.tensor([1, 2]),))
    with pytest.raises(IndexError):
        compiled(torch.tensor([1, 9]))
    assert_matches(compiled, model, torch.tensor([8, 0]))


@pytest.mark.onednn
def test_a_bad_status_is_an_error():
    with pytest.raises(fxdnn.FxdnnError, match="oneDNN: primitive_attr_set_scratchpad_mode: invalid arguments"):
        dnnl.library().call("primitive_attr_set_scratchpad_mode", None, 1)


@pytest.mark.onednn
def test_every_handle_is_freed():
    def handles():
        primitives.describe.cache_clear()
        dnnl.Library.descriptor.cache_clear()
        dnnl.Library.image_descriptor.cache_clear()
        gc.collect()
        return sum(type(item) is dnnl.Handle for item in gc.get_objects())

    dnnl.library()
    before, x = handles(), torch.randn(2, 3, 8, 8)
    compiled = fxdnn.compile(small_cnn(), (x,))
    compiled(x)
    assert handles() > before
    del compiled
    assert handles() == before


_INT8_DEPTHWISE = """
import torch
from support import parse
from fxdnn.executable import Executable
from fxdnn.options import Options

module = parse('''
!x = !fx.tensor<f32[1, 12, 5, 5]>
!y = !fx.tensor<f32[1, 12, 3, 3]>
func.func @main(%x: !fx.tensor<ui8[1, 12, 5, 5]>, %w: !fx.tensor<i8[12, 1, 3, 3]> {fx.weight = "w"}, %r: !y) -> !y {
  %0 = fx.dequantize(%x, 1.0, 0) : !x
  %1 = fx.dequantize(%w, 1.0, 0) : !fx.tensor<f32[12, 1, 3, 3]>
  %2 = fx.conv(%0, %1, groups = 12) : !y
  %3 = fx.mul(%2, %r) : !y
  func.return %3 : !y
}''')
x, w, r = torch.full((1, 12, 5, 5), 255).byte(), torch.full((12, 1, 3, 3), 127).char(), torch.arange(108.0)
(y,) = Executable(module, Options())([x, w, r.view(1, 12, 3, 3)])
assert torch.equal(y.flatten(), 9 * 255 * 127 * r)
"""


@pytest.mark.skipif(not compiler.host_features().get("avxvnni"), reason="this CPU has no AVX-VNNI")
def test_an_int8_depthwise_convolution_scales_every_channel_with_avx_vnni():
    run_with_isa("AVX2_VNNI", _INT8_DEPTHWISE)


_UNALIGNED = """
import torch
from models import check, net
from torch import nn

def unaligned(*shape):
    return torch.randn(1 + torch.Size(shape).numel())[1:].view(shape)

for channels, groups, taps in [(50, 50, 5), (16, 1, 3)]:
    conv = nn.Conv2d(channels, channels, taps, padding="same", groups=groups)
    conv.bias.data = unaligned(channels)
    x, y = torch.randn(2, 2, channels, 6, 5)
    check(net(lambda m, x, y: m.conv(x) + y, conv=conv), x, y)
check(nn.AvgPool2d(3), unaligned(2, 7, 7, 8).permute(0, 3, 1, 2))
"""


def test_sse_takes_data_that_is_not_aligned():
    run_with_isa("SSE41", _UNALIGNED)


LAYERS = {
    "conv1d": (lambda: nn.Conv1d(6, 9, 3, stride=2, padding=2, dilation=2, groups=3), (2, 6, 11)),
    "conv3d": (lambda: nn.Conv3d(4, 5, (1, 2, 3), padding=(0, 1, 1), bias=False), (1, 4, 3, 4, 5)),
    "same_padding": (lambda: nn.Conv2d(3, 5, 4, padding="same"), (1, 3, 6, 5)),
    "depthwise": (lambda: nn.Conv2d(20, 20, 3, padding=1, groups=20), (2, 20, 5, 5)),
    "multiplier": (lambda: nn.Conv2d(4, 12, 3, groups=4), (1, 4, 5, 5)),
    "one_pixel": (lambda: nn.Conv2d(8, 1, 1), (3, 8, 1, 1)),
    "wide_padding": (lambda: nn.Conv2d(8, 8, 1, padding=3), (1, 8, 2, 2)),
    "deconv1d": (lambda: nn.ConvTranspose1d(4, 6, 3, stride=2, dilation=2, output_padding=1), (2, 4, 5)),
    "deconv2d": (lambda: nn.ConvTranspose2d(16, 16, 4, stride=2, padding=1), (1, 16, 5, 4)),
    "deconv3d": (lambda: nn.ConvTranspose3d(4, 4, 2, stride=2, groups=2), (1, 4, 2, 3, 2)),
    "vector": (lambda: nn.Linear(7, 1), (7,)),
    "lstm": (lambda: net(lambda m, x: m.rnn(x)[0], rnn=nn.LSTM(5, 33, 2, batch_first=True)), (1, 4, 5)),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("name", LAYERS)
def test_layers_with_a_tail(name, dtype):
    layer, shape = LAYERS[name]
    model = net(lambda m, x, y: (m.layer(x).tanh() + y).relu(), layer=layer()).to(dtype)
    x = torch.randn(shape, dtype=dtype)
    check(model, x, torch.randn_like(model.layer(x)))
