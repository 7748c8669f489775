"""Programs on which the compiler once disagreed with eager."""

import io

import pytest
import torch
import torch.nn.functional as F
from models import assert_matches, both_entry_points, check, mlp, net, observed, through_backend
from torch import nn
from torch.export import Dim

import fxdnn
from fxdnn.dialects.support.errors import FxdnnError

ROWS = ({0: Dim.AUTO},)


@both_entry_points
def test_a_view_of_all_elements_is_another_object(build):
    def forward(self, x):
        y = x * 2
        return x.view(3, 4), x[:], x.contiguous(), x.t().t(), y, y.view(3, 4), y.detach(), y

    def identities(call):
        tensors = observed(call, (x,))
        return [[id(tensor) for tensor in tensors].index(id(tensor)) for tensor in tensors]

    model, x = net(forward), torch.randn(3, 4)
    assert identities(build(model, (x,))) == identities(model)


@both_entry_points
def test_a_detached_argument_or_weight_needs_no_gradient(build):
    model = net(lambda self, x: (x.detach(), x.detach().t(), self.w.detach()[1:]), w=nn.Parameter(torch.randn(3)))
    x = torch.randn(3, 4, requires_grad=True)
    assert [result.requires_grad for result in build(model, (x,))(x)] == [False] * 3


@both_entry_points
def test_a_broadcast_can_be_filled(build):
    model = net(lambda self, x, y: (x.expand(3, 4).fill_(1) * 2, y.expand(3, 4)[:, 1:].zero_() + y[:, :1]))
    check(model, torch.randn(1, 4), torch.randn(1, 4), build=build)


def test_hardtanh_of_integers_truncates_its_bounds():
    check(net(lambda self, x: F.hardtanh(x, -1.5, 2.5)), torch.arange(-4, 4))


def test_adaptive_pooling_of_a_half_volume():
    check(nn.AdaptiveAvgPool3d(2), torch.randn(2, 3, 4, 4, 4).half())


def test_a_result_whose_strides_pytorch_mispredicts_keeps_its_values():
    model = net(lambda self, x: F.batch_norm(x, None, None, training=True))
    x = torch.randn(6).as_strided((1, 2, 3), (1, 1, 2))
    torch.testing.assert_close(through_backend(model, (x,))(x), model(x))


@pytest.mark.parametrize(
    ("forward", "shapes"),
    [
        (
            lambda a, b, c: torch.cat([a @ b + c, c.expand(2, 3, 32, 16)], 1),
            [(2, 2, 32, 9), (1, 2, 9, 16), (2, 1, 32, 16)],
        ),
        (lambda a, b, c: (a.mT @ b + c).transpose(0, 1).contiguous(), [(3, 8, 40), (1, 8, 70), (3, 1, 70)]),
        (lambda a, b, c: (a @ b * c).transpose(1, 2).contiguous(), [(1, 2, 17, 2), (1, 2, 2, 17), (17,)]),
    ],
)
def test_a_matmul_with_a_tensor_in_its_tail_feeds_another_layout(forward, shapes):
    check(net(lambda self, a, b, c: forward(a, b, c)), *map(torch.randn, shapes))


def test_a_product_over_a_slice_that_becomes_empty():
    model = net(lambda self, x: (x[3:].t() @ x[3:] + self.shift).relu(), shift=torch.randn(5))
    x = torch.randn(6, 5)
    torch._dynamo.maybe_mark_dynamic(x, 0)
    compiled = through_backend(model, (x,))
    for rows in (x, x[:3]):
        assert_matches(compiled, model, rows)


def test_a_dynamic_size_of_one_is_squeezed_and_is_contiguous():
    model = net(lambda self, x: (x.squeeze(0) + 1, x.t().reshape(-1).add_(1)))
    compiled = fxdnn.compile(model, (torch.randn(6, 5),), dynamic_shapes=ROWS)
    for rows in (6, 1, 3):
        assert_matches(compiled, model, torch.randn(rows, 5))


@pytest.mark.parametrize("saved", [False, True])
def test_sizes_that_take_another_branch_are_refused(saved):
    model = net(lambda self, x: x * 2 if x.shape[0] % 2 else x + 1)
    program = torch.export.export(model, (torch.randn(4),), dynamic_shapes=ROWS)
    if saved:
        torch.export.save(program, file := io.BytesIO())
        program = torch.export.load(io.BytesIO(file.getvalue()))
    compiled = fxdnn.compile(program)
    assert_matches(compiled, model, torch.randn(6))
    with pytest.raises(FxdnnError, match=r"exported for arguments where x.size\(\)\[0\] % 2 == 0"):
        compiled(torch.randn(5))


@pytest.mark.parametrize(
    "change",
    [
        lambda model: setattr(model[0], "bias", nn.Parameter(torch.randn(4))),
        lambda model: model[1].append(nn.Tanh()),
        lambda model: model[0].register_forward_hook(lambda module, args, result: result * 2),
    ],
    ids=["bias", "first child", "hook"],
)
def test_what_a_module_gains_is_traced(change):
    model, x = nn.Sequential(nn.Linear(4, 4, bias=False), nn.Sequential()), torch.randn(2, 4)
    compiled = fxdnn.compile(model, (x,))
    change(model)
    assert_matches(compiled, model, x)


def test_a_weight_in_new_memory_at_its_old_address_is_packed_again():
    model, x = mlp(), torch.randn(2, 8)
    memory = model[0].weight.detach().numpy().copy()
    model[0].weight.data = torch.from_numpy(memory)
    compiled = fxdnn.compile(model, (x,))
    assert_matches(compiled, model, x)
    memory *= 2
    model[0].weight.data = torch.from_numpy(memory)
    assert_matches(compiled, model, x)


def test_a_module_is_traced_again_for_sizes_that_take_another_branch():
    model = net(
        lambda self, x: (x * 2, x + torch.tensor(3.0)) if x.shape[0] % 2 else x + self.shift, shift=torch.randn(1)
    )
    compiled = fxdnn.compile(model, (torch.randn(4),), dynamic_shapes=ROWS)
    graphs = set()
    for size in (6, 5, 7, 8):
        assert_matches(compiled, model, torch.randn(size))
        graphs.add(fxdnn.last_executed_graph())
    assert len(graphs) == 2


def test_a_module_is_traced_again_for_a_layout_that_contiguous_copies():
    model = net(lambda self, x: x.contiguous().view(-1).add_(1))
    compiled = fxdnn.compile(model, (torch.randn(4, 3),), dynamic_shapes=ROWS)
    for x in (torch.randn(3, 4).t(), torch.randn(5, 6)[:, ::2], torch.randn(1, 6)[:, ::2], torch.randn(4, 3)):
        assert_matches(compiled, model, x)


@pytest.mark.parametrize("dynamic", [(), (2, 3), (0, 2, 3)])
@pytest.mark.parametrize("first", [0, 1])
def test_the_stride_of_a_batch_of_one_decides_the_memory_format(dynamic, first):
    def images(height):
        pixels = torch.randn(height, 7, 3)
        return pixels.permute(2, 0, 1)[None], pixels[None].permute(0, 3, 1, 2)

    model, graphs = nn.Conv2d(3, 8, 3).eval(), set()
    assert [model(x).is_contiguous() for x in images(5)] == [True, False]
    compiled = fxdnn.compile(model, (images(5)[first],), dynamic_shapes=(dict.fromkeys(dynamic, Dim.DYNAMIC),))
    for height in (5, 6, 9) if dynamic else (5,):
        for x in images(height):
            assert_matches(compiled, model, x)
            graphs.add(fxdnn.last_executed_graph())
    assert len(graphs) == 2


def test_a_weight_that_autocast_has_cast_before():
    model = net(lambda self, x: torch.addmm(x, x, self.w), w=nn.Parameter(torch.randn(4, 4)))
    with torch.autocast("cpu"):
        check(model, torch.randn(3, 4), build=through_backend)


@pytest.mark.parametrize("fullgraph", [False, True])
def test_an_op_may_take_a_tensor_for_an_integer(fullgraph):
    def parts(x, n):
        return torch.narrow(x, 0, n, 2) * n, *torch.tensor_split(x + 1, n)

    compiled, x = torch.compile(parts, backend="fxdnn", fullgraph=fullgraph), torch.arange(6.0)
    for n in map(torch.tensor, (1, 3, 1)):
        torch.testing.assert_close(compiled(x, n), parts(x, n))


def test_results_have_the_real_layout_where_fake_tensors_predict_another():
    def ops(x):
        functional = torch.nn.functional
        ys = x.roll(1, 2), x.roll(1), functional.channel_shuffle(x, 2), functional.logsigmoid(x), functional.rrelu(x)
        return [y * 2 for y in ys]

    x = torch.randn(2, 4, 3, 5).contiguous(memory_format=torch.channels_last)
    torch.testing.assert_close(torch.compile(ops, backend="fxdnn")(x), ops(x), check_stride=True)
