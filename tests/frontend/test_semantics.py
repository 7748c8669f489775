"""Eager is the oracle: values, strides, mutations, aliases, the random stream, autocast and gradients."""

import copy
import warnings

import pytest
import torch
import torch.nn.functional as F
from models import assert_matches, both_entry_points, check, mlp, net, observed, op_counts, small_cnn, through_backend
from support import assert_same
from torch import nn

import fxdnn
from fxdnn import backend
from fxdnn.runtime.onednn.dnnl import library


@both_entry_points
@pytest.mark.parametrize("opt_level", [0, 1, 2])
def test_values(build, opt_level):
    check(small_cnn(), torch.randn(2, 3, 8, 8), build=build, opt_level=opt_level)


@both_entry_points
def test_output_strides_follow_each_calls_input(build):
    model, x = nn.Sequential(nn.Conv2d(4, 8, 3), nn.ReLU()).eval(), torch.randn(2, 4, 6, 6)
    compiled = build(model, (x,))
    for strided in (x, x.contiguous(memory_format=torch.channels_last), torch.randn(2, 4, 6, 12)[..., ::2], x):
        assert_same(observed(compiled, (strided,)), observed(model, (strided,)))


@both_entry_points
def test_strides_of_size_one_axes(build):
    model, x = net(lambda m, x: m.fc(x)[:, 0], fc=nn.Linear(8, 4)), torch.randn(1, 5, 8)
    with torch.no_grad():
        assert build(model, (x,))(x).stride() == model(x).stride() == (20, 1)


@both_entry_points
def test_mutations_and_aliases(build):
    def forward(m, x, y):
        h = m.fc(x)
        x[1:].mul_(2)
        y.t().add_(h.t()[:3])
        return h, h[0], x.view(-1), y, h * 1, x.contiguous(), x.t().contiguous()

    check(net(forward, fc=nn.Linear(8, 8)), torch.randn(4, 8), torch.randn(4, 3), build=build)


@both_entry_points
def test_a_mutated_input_is_returned_itself_with_a_new_version(build):
    x = torch.ones(3)
    version = x._version
    assert build(lambda x: x.add_(1), (torch.ones(3),))(x) is x
    assert x._version > version and x.tolist() == [2, 2, 2]


def test_metadata_changes_in_place():
    def step(x):
        x.t_()
        y = x * 2
        z = y.detach()
        z.unsqueeze_(0)
        return y + 1, z

    check(step, torch.randn(2, 3))


@both_entry_points
@pytest.mark.parametrize("views", [lambda b: (b[:4], b[2:]), lambda b: (b[:4], b[:4]), lambda b: (b[2:], b[:4])])
def test_overlapping_inputs(build, views):
    def forward(m, x, y):
        before = m.fc(y)
        x.add_(1)
        return before, m.fc(y), y * 2

    model, base = net(forward, fc=nn.Linear(8, 8)), torch.randn(6, 8)
    compiled = build(model, (torch.randn(4, 8), torch.randn(4, 8)))
    observed(compiled, (torch.randn(4, 8), torch.randn(4, 8)))
    assert_same(observed(compiled, views(base.clone())), observed(model, views(base.clone())))


def test_one_example_passed_twice_is_still_two_inputs():
    x = torch.randn(3)
    assert_matches(fxdnn.compile(lambda a, b: a - b, (x, x)), torch.sub, x, -x)


@both_entry_points
def test_random_stream(build):
    def forward(m, x):
        torch.rand(5)
        return F.dropout(m.fc(x), 0.5, training=True) + torch.randn(4, 8), torch.randint(9, (3,))

    model, x = net(forward, fc=nn.Linear(8, 8)), torch.randn(4, 8)
    compiled = build(model, (x,))
    assert_same([*observed(compiled, (x,)), torch.rand(2)], [*observed(model, (x,)), torch.rand(2)])


@both_entry_points
def test_a_surrounding_autocast(build):
    model = net(lambda m, x: m.cnn(x) + torch.ones(10, dtype=m.cnn(x).dtype), cnn=small_cnn())
    x = torch.randn(2, 3, 8, 8)
    compiled = build(model, (x,))
    for enabled in (False, True, False):
        with torch.autocast("cpu", torch.bfloat16, enabled=enabled):
            assert_matches(compiled, model, x)


def test_an_exported_program_refuses_another_autocast_state():
    model, x = mlp(), torch.randn(4, 8)
    compiled = fxdnn.compile(torch.export.export(model, (x,)), (x,))
    with torch.autocast("cpu", torch.bfloat16):
        with pytest.raises(fxdnn.FxdnnError, match="autocast"):
            compiled(x)
        narrow = torch.export.export(model, (x,))
        assert_matches(fxdnn.compile(narrow, (x,)), model, x)
    with pytest.raises(fxdnn.FxdnnError, match="autocast"):
        fxdnn.compile(narrow, (x,))
    assert_matches(compiled, model, x)


def test_precision_is_not_lowered():
    model, x = nn.Linear(256, 64).eval(), torch.randn(16, 256)
    exact = copy.deepcopy(model).double()(x.double())
    assert (fxdnn.compile(model, (x,))(x) - exact).abs().max() < 1e-5
    check(model.double(), x.double())


def gradients(call, model, x):
    x = x.clone().requires_grad_()
    torch.manual_seed(1)
    loss = call(x).square().sum()
    loss.backward()
    return [loss.detach(), x.grad, *(p.grad for p in model.parameters()), *model.buffers()]


def test_gradients_in_training():
    model, x = nn.Sequential(small_cnn(), nn.Dropout(0.3)).train(), torch.randn(2, 3, 8, 8)
    twin = copy.deepcopy(model)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "fxdnn")
        backend._warn_of_gradients.cache_clear()
        assert_same(gradients(through_backend(model, ()), model, x), gradients(twin, twin, x))
    assert ("onednn.convolution_weight_gradient" in str(fxdnn.last_executed_graph())) == bool(library())


def test_an_eval_model_keeps_its_gradients_and_warns_once():
    backend._warn_of_gradients.cache_clear()
    with pytest.warns(UserWarning, match="no_grad") as caught:
        for model, x in ((mlp(), torch.randn(4, 8)), (small_cnn(), torch.randn(2, 3, 8, 8))):
            twin = copy.deepcopy(model)
            assert_same(gradients(through_backend(model, ()), model, x), gradients(twin, twin, x))
    assert sum("no_grad" in str(warning.message) for warning in caught) == 1


def test_gradients_turned_on_inside_the_graph():
    def step(x):
        with torch.enable_grad():
            return (x * x).sum()

    x = torch.randn(3, requires_grad=True)
    with torch.no_grad():
        loss = through_backend(step, ())(x)
    loss.backward()
    torch.testing.assert_close(x.grad, 2 * x.detach())


def test_a_grad_mode_that_the_graph_leaves_on():
    def step(x):
        torch.set_grad_enabled(False)
        return x + 1

    with torch.enable_grad():
        through_backend(step, ())(torch.ones(2))
        assert not torch.is_grad_enabled()


def test_compile_never_records_gradients():
    x = torch.randn(4, 8, requires_grad=True)
    assert not fxdnn.compile(net(lambda m, x: m.mlp(x).cumsum(0), mlp=mlp()), (x,))(x).requires_grad
    assert torch.is_grad_enabled()


@pytest.mark.onednn
@both_entry_points
def test_any_op_runs_in_the_same_program(build):
    def forward(m, x):
        values, order = m.a(x).sort(-1)
        return m.b(values.cumsum(0)), order, torch.fft.rfft(x).conj().imag

    counts = op_counts(check(net(forward, a=nn.Linear(8, 8), b=nn.Linear(8, 8)), torch.randn(4, 8), build=build))
    assert counts["fx.call"] >= 3 and counts["onednn.inner_product"] == 2


def test_a_compiler_error_is_not_hidden(monkeypatch):
    def broken(*_):
        raise ZeroDivisionError("planted")

    monkeypatch.setattr("fxdnn.lowering.lower.lower_function", broken)
    with pytest.raises(Exception, match="planted"):
        fxdnn.compile(mlp(), (torch.randn(4, 8),))
    with pytest.raises(Exception, match="planted"), torch.no_grad():
        through_backend(mlp(), ())(torch.randn(4, 8))


@both_entry_points
def test_returned_tensors_belong_to_the_caller(build):
    model = net(lambda m, x: (m.mlp(x)[1:], m.mlp[0].weight * 2, torch.ones(3)), mlp=mlp())
    x = torch.randn(4, 8)
    compiled = build(model, (x,))
    with torch.no_grad():
        first = compiled(x)
        for tensor in compiled(torch.randn(4, 8)):
            tensor.fill_(-9)
        assert_same(first, model(x))
    assert_matches(compiled, model, x)


@both_entry_points
def test_strict_nan(build):
    def forward(m, x):
        y = m.conv(x)
        return (
            F.max_pool2d(y, 2),
            y.relu(),
            F.hardsigmoid(m.other(x)),
            F.gelu(m.conv(-x), approximate="tanh"),
            y.softmax(1),
        )

    x = torch.randn(1, 4, 4, 4)
    x[0, 0, 0, 0], x[0, 1, 3, 3] = torch.nan, torch.inf
    model = net(forward, conv=nn.Conv2d(4, 8, 1), other=nn.Conv2d(4, 8, 1))
    for generated_kernels in (True, False):
        check(model, x, build=build, generated_kernels=generated_kernels)


@pytest.mark.parametrize("activation", [F.sigmoid, F.tanh, F.silu, F.hardswish, F.leaky_relu, torch.abs])
def test_other_activations_keep_nan_by_default(activation):
    x = torch.randn(4, 8)
    x[0, 0], x[1, 1] = torch.nan, torch.inf
    graph = check(net(lambda m, x: activation(m.fc(x)), fc=nn.Linear(8, 8)), x)
    assert "post_ops" in str(graph) or "kernel.linear" in str(graph)


def test_inference_mode_and_back():
    model, x = net(lambda m, x: m.mlp(x).cumsum_(0) * 2, mlp=mlp()), torch.randn(4, 8)
    compiled = fxdnn.compile(model, (x,))
    with torch.inference_mode():
        assert_matches(compiled, model, x)
    assert_matches(compiled, model, x)


def test_a_batch_norm_of_a_transposed_input_is_contiguous():
    model = net(lambda m, x: m.norm(x.transpose(1, 2)).relu(), norm=nn.BatchNorm1d(4))
    check(model, torch.randn(2, 5, 4), build=through_backend)
