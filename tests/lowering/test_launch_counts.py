"""Counts what a warm call really runs: oneDNN's own log, PyTorch's profiler and the kernel launches."""

import ctypes
from collections import Counter

import pytest
import torch
import torch.nn.functional as F
from models import assert_matches, net, profiled
from torch import nn

import fxdnn
from fxdnn.runtime.onednn.dnnl import library

pytestmark = pytest.mark.onednn


@pytest.fixture
def launches(capfd):
    """Compiles a model, checks it, and counts one call's primitives by kind, its kernels and its ATen ops."""

    def count(model, *args, **options):
        compiled = fxdnn.compile(model, args, **options)
        assert_matches(compiled, model, *args)
        capfd.readouterr()
        # The switch that ONEDNN_VERBOSE=1 sets when the library loads.
        library().call("set_verbose", 1)
        try:
            compiled(*args)
        finally:
            library().call("set_verbose", 0)
            ctypes.CDLL(None).fflush(None)
        lines = (line.split(",") for line in capfd.readouterr().out.splitlines() if ",exec,cpu," in line)
        found = Counter(fields[fields.index("exec") + 2] for fields in lines)
        for name, times in profiled(compiled, *args).items():
            if name.startswith(("aten::", "fxdnn::kernel.")):
                found[name if name.startswith("aten::") else "kernel.launch"] += times
        return dict(found)

    return count


def image(channels=16):
    return torch.randn(2, channels, 6, 6).contiguous(memory_format=torch.channels_last)


TAILS = {
    "relu": lambda y, other: y.relu(),
    "sigmoid": lambda y, other: y.sigmoid(),
    "tanh": lambda y, other: y.tanh(),
    "gelu": lambda y, other: F.gelu(y),
    "gelu_tanh": lambda y, other: F.gelu(y, approximate="tanh"),
    "silu": lambda y, other: F.silu(y, inplace=True),
    "hardswish": lambda y, other: F.hardswish(y),
    "hardsigmoid": lambda y, other: F.hardsigmoid(y),
    "leaky_relu": lambda y, other: F.leaky_relu(y, 0.1),
    "hardtanh": lambda y, other: F.hardtanh(y),
    "clamp": lambda y, other: y.clamp(max=0.3),
    "spelled_silu": lambda y, other: y * y.sigmoid(),
    "spelled_gelu": lambda y, other: 0.5 * y * (1 + torch.erf(y / 2**0.5)),
    "add_relu": lambda y, other: (other + y).relu_(),
    "sub_from": lambda y, other: other - y,
    "chain": lambda y, other: F.silu((y.tanh() - other) * other + 2).clamp(0.1, 1.5) / 3,
}


@pytest.mark.parametrize("tail", TAILS)
def test_a_tail_is_one_launch(launches, tail):
    def forward(m, x, other):
        return TAILS[tail](m.layer(x), other)

    assert launches(net(forward, layer=nn.Conv2d(16, 16, 3, padding=1)), image(), image()) == {"convolution": 1}
    rows = torch.randn(2, 5, 16)
    assert launches(net(forward, layer=nn.Linear(16, 16)), rows, rows.cos()) == {"inner_product": 1}


def test_broadcast_tails_are_one_launch(launches):
    def forward(m, x, gain):
        return (m.layer(x) * gain).tanh() - m.shift

    conv = net(forward, layer=nn.Conv2d(16, 16, 1), shift=torch.randn(16, 1, 1))
    assert launches(conv, image(), torch.randn(1, 16, 1, 1)) == {"convolution": 1}
    linear = net(forward, layer=nn.Linear(16, 16), shift=torch.randn(5, 16))
    assert launches(linear, torch.randn(2, 5, 16), torch.randn(16)) == {"inner_product": 1}


def test_a_long_chain_is_split_at_the_limit(launches):
    def forward(m, x):
        y = m.fc(x)
        for _ in range(20):
            y = y.tanh() * 1.5
        return y

    assert launches(net(forward, fc=nn.Linear(16, 16)), torch.randn(4, 16)) == {"inner_product": 1, "kernel.launch": 1}


def test_a_pointwise_chain_is_one_kernel(launches):
    def step(x, y, keep):
        h = torch.where(keep, (x.t() * y + 1).exp(), x.t().sin())
        return h.sigmoid(), h.to(torch.bfloat16)

    assert launches(step, torch.randn(8, 9), torch.randn(8), torch.randn(9, 1) > 0) == {"kernel.launch": 1}


def test_attention_is_one_product_for_q_k_and_v_and_no_copy(launches):
    def forward(m, x):
        q, k, v = (layer(x).unflatten(-1, (4, 16)).transpose(1, 2) for layer in m.qkv)
        return m.out(((q @ k.mT / 4).softmax(-1) @ v).transpose(1, 2).flatten(2))

    model = net(forward, qkv=nn.ModuleList(nn.Linear(64, 64) for _ in range(3)), out=nn.Linear(64, 64))
    assert launches(model, torch.randn(2, 10, 64)) == {"inner_product": 2, "kernel.launch": 1}


def test_two_linears_write_into_their_concat(launches):
    def forward(m, x, y):
        return torch.cat([m.a(x).relu(), m.b(y)], -1)

    model = net(forward, a=nn.Linear(16, 32), b=nn.Linear(24, 48))
    assert launches(model, torch.randn(8, 16), torch.randn(8, 24)) == {"matmul": 2}


def test_three_equal_linears_into_a_concat_are_not_copied_into_a_batch(launches):
    def forward(m, *inputs):
        return torch.cat([layer(x).relu() for layer, x in zip(m.towers, inputs, strict=True)], -1)

    model = net(forward, towers=nn.ModuleList(nn.Linear(64, 64) for _ in range(3)))
    assert launches(model, *(torch.randn(8, 64) for _ in range(3))) == {"matmul": 3}


def test_residual_blocks_copy_nothing(launches):
    def forward(m, x):
        h = m.convs[0](x)
        for first, second in (m.convs[1:3], m.convs[3:5]):
            h = (second(first(h).relu()) + h).relu()
        return h

    model = net(forward, convs=nn.ModuleList(nn.Conv2d(16, 16, 3, padding=1) for _ in range(5)))
    assert launches(model, image()) == {"convolution": 5}


def test_without_kernels_an_lstm_is_one_primitive_for_each_layer_and_direction(launches):
    model = net(lambda m, x: m.rnn(x)[0], rnn=nn.LSTM(8, 16, num_layers=2, bidirectional=True, bias=False))
    found = launches(model, torch.randn(5, 3, 8), generated_kernels=False)
    assert found["rnn"] == 4 and not [name for name in found if name.startswith("aten::")]


def test_jagged_features_compute_their_shared_offsets_once(launches):
    def forward(m, lengths, *features):
        pooled = []
        for table, ids in zip(m.tables, features, strict=True):
            offsets = F.pad(lengths.cumsum(0), (1, 0))[:-1]
            pooled.append(F.embedding_bag(ids, table, offsets, mode="sum"))
        return torch.cat(pooled, 1)

    model = net(forward, tables=nn.ParameterList(torch.randn(20, 8) for _ in range(3)))
    found = launches(model, torch.tensor([2, 0, 3, 1]), *torch.randint(20, (3, 6)))
    assert found["aten::cumsum"] == found["aten::constant_pad_nd"] == 1


def test_a_cache_update_writes_only_its_row():
    def forward(m, x):
        m.cache[3] = x
        return m.cache[:4] * x

    model, x = net(forward, cache=torch.zeros(100, 8)), torch.ones(8)
    program = torch.export.export(model, (x,))
    for source in (program, program.run_decompositions()):
        writes = [op for op in fxdnn.compile(source).graph_for(x).walk() if op.name == "fx.write"]
        assert [op.type.numel for op in writes] == [8]
        assert source.state_dict["cache"].sum(1).nonzero().tolist() == [[3]]


def test_without_generated_kernels_none_runs(launches):
    def forward(m, x):
        return F.layer_norm(m.fc(x).sin() + x, (16,)).softmax(-1)

    found = launches(net(forward, fc=nn.Linear(16, 16)), torch.randn(4, 16), generated_kernels=False)
    assert {name: count for name, count in found.items() if "aten::" not in name} == {"inner_product": 1, "binary": 1}
    assert found["aten::sin"] == found["aten::layer_norm"] == found["aten::softmax"] == 1
