"""What the importer takes: each module prints, parses, and then runs as eager does."""

import pytest
import torch
import torch.nn.functional as F
from models import assert_matches, both_entry_points, check, mlp, net, small_cnn, through_backend
from support import assert_same, parse
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx

import fxdnn
from fxdnn.dialects.support.errors import describe_location
from fxdnn.dialects.support.types import DTYPES


def interpreted(module, *args):
    again = parse(str(module))
    assert str(again) == str(module)
    return fxdnn.interpret(again, *args)


def test_every_dtype_of_pytorch_has_a_name():
    known = {
        getattr(torch, info.torch_name)
        for name, info in DTYPES.items()
        if name != "bc32" or torch.__version__ >= "2.14"
    }
    assert known == {value for value in vars(torch).values() if isinstance(value, torch.dtype)}


def test_an_exported_program_takes_its_state_first():
    model, x = small_cnn(), torch.randn(2, 3, 8, 8)
    module = fxdnn.import_graph(torch.export.export(model, (x,)))
    assert_same(interpreted(module, *model.parameters(), *model.buffers(), x), [model(x)])
    assert '{fx.weight = "1.running_mean"}' in str(module)


def test_a_symbolic_trace_takes_what_it_holds_last():
    model, x = mlp(), torch.randn(4, 8)
    traced = torch.fx.symbolic_trace(model)
    assert_same(interpreted(fxdnn.import_graph(traced, (x,)), x, *model.parameters()), [model(x)])
    with pytest.raises(fxdnn.FxdnnError, match="pass example_args"):
        fxdnn.import_graph(traced)


def test_a_dynamo_graph_and_its_markers():
    def step(x, w):
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
            low = F.linear(x, w)
        return low, F.linear(x, w)

    graphs, args = [], (torch.randn(4, 8), torch.randn(3, 8))
    torch.compile(step, backend=lambda graph, _: graphs.append(graph) or graph)(*args)
    module = fxdnn.import_graph(graphs[0], args)
    assert_same(interpreted(module, *args), step(*args))
    names = [op.name for op in module.walk() if op.name.startswith("fx.")]
    assert names == ["fx.autocast_enter", "fx.linear", "fx.autocast_exit", "fx.grad_mode", "fx.linear"]


def test_symbolic_sizes():
    def step(x):
        return x[1:].reshape(-1) * x.shape[0], x.shape[0] // 2

    module = fxdnn.import_graph(make_fx(step, tracing_mode="symbolic")(torch.randn(6, 4)))
    x = torch.randn(9, 3)
    assert_same(interpreted(module, x), step(x))


def test_locations_name_the_line_and_the_module():
    def forward(m, x):
        return m.inner(x)

    module = fxdnn.import_graph(torch.export.export(net(forward, inner=mlp()), (torch.randn(4, 8),)))
    relu = next(op for op in module.walk() if op.name == "fx.relu")
    assert describe_location(relu.location) == f"{__file__}:{forward.__code__.co_firstlineno + 1} (inner.1)"


@torch.library.custom_op("fxdnn_test::scale_into", mutates_args=["total"])
def scale_into(x: torch.Tensor, total: torch.Tensor, *, factor: float) -> tuple[torch.Tensor, torch.Tensor]:
    total.add_(x.sum())
    KEPT.append(x)
    return x * factor, x + torch.rand(())


KEPT = []
scale_into.register_fake(lambda x, total, *, factor: (torch.empty_like(x), torch.empty_like(x)))


@both_entry_points
def test_a_custom_op_may_write_draw_and_keep(build):
    def forward(m, x, total):
        h = m.fc(x)
        return scale_into(h, total, factor=2.0), scale_into(h, total, factor=2.0)

    model, x = net(forward, fc=nn.Linear(8, 4)), torch.randn(4, 8)
    compiled = build(model, (x, torch.zeros(())))
    KEPT.clear()
    assert_matches(compiled, model, x, torch.zeros(()))
    assert_matches(compiled, model, -x, torch.zeros(()))
    torch.testing.assert_close(KEPT[0], model.fc(x))


@both_entry_points
def test_cond(build):
    def forward(m, x):
        return torch.cond(x.sum() > 0, lambda x: m.a(x).relu(), lambda x: m.b(x) * 2, (x,)) + 1

    model, x = net(forward, a=nn.Linear(8, 4), b=nn.Linear(8, 4)), torch.rand(4, 8)
    compiled = build(model, (x,))
    for signed in (x, -x):
        assert_matches(compiled, model, signed)


@both_entry_points
def test_while_loop(build):
    def forward(m, x, limit):
        return torch.while_loop(lambda i, h: i < limit, lambda i, h: (i + 1, m.fc(h).tanh()), (torch.tensor(0), x * 2))

    model, x = net(forward, fc=nn.Linear(8, 8)), torch.randn(4, 8)
    compiled = build(model, (x, torch.tensor(3)))
    for limit in (3, 0, 1):
        assert_matches(compiled, model, x, torch.tensor(limit))


def test_invoke_subgraph_is_a_call():
    @torch.compiler.nested_compile_region
    def block(x, w):
        return F.linear(x, w).relu()

    def step(x, a, b):
        return block(block(x, a), b)

    graphs, args = [], [torch.randn(8, 8) for _ in range(3)]
    with torch.no_grad():
        torch.compile(step, backend=lambda graph, _: graphs.append(graph) or graph)(*args)
    module = fxdnn.import_graph(graphs[0], args)
    assert str(module).count("func.call @subgraph_0") == 2
    assert_same(interpreted(module, *args), [step(*args)])
    check(step, *args, build=through_backend)


@both_entry_points
def test_sizes_and_numbers_that_depend_on_data(build):
    def forward(m, x):
        rows = m.fc(x)[x[:, 0] > 0]
        count = (x > 0).sum().item()
        return m.fc(rows).relu().t(), x * count, x + x.max().item(), count

    model = net(forward, fc=nn.Linear(8, 8))
    compiled = build(model, (torch.randn(6, 8),))
    for x in (torch.randn(6, 8), torch.randn(6, 8), -torch.rand(6, 8)):
        assert_matches(compiled, model, x)


def test_python_numbers_that_change_between_calls():
    def step(x, scale, count):
        return x.repeat(count, 1) * scale + count

    compiled = through_backend(step, ())
    for scale, count in ((0.5, 2), (1.5, 3), (-2.0, 5), (0.25, 4)):
        assert_matches(compiled, step, torch.randn(2, 3), scale, count)


def test_checkpointing_autograd_functions_and_vmap():
    class Twice(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2)
        backward = staticmethod(lambda ctx, grad: grad * 2)

    def forward(m, x):
        h = torch.utils.checkpoint.checkpoint(m.fc, x, use_reentrant=False)
        return Twice.apply(h), torch.vmap(lambda row: F.linear(row, m.fc.weight))(x)

    check(net(forward, fc=nn.Linear(8, 8)), torch.randn(4, 8), build=through_backend)


def test_tensor_subclasses():
    from torch.testing._internal.two_tensor import TwoTensor

    model, x = mlp(), TwoTensor(torch.randn(4, 8), torch.randn(4, 8))
    with torch.no_grad():
        got = through_backend(model, ())(x)
        torch.testing.assert_close([got.a, got.b], [model(x.a), model(x.b)])


def floats(*shape):
    return torch.randn(*shape)


def ints(*shape, dtype=torch.int64):
    return torch.randint(1, 9, shape, dtype=dtype)


CONVERSIONS = {
    "views": (
        lambda x: (x[:, -2:], x[-9:9:2], x[-1], *x.unbind(1), *x.split([1, 3]), x[3:1], x[None].expand(2, 4, 3)),
        floats(4, 3),
    ),
    "concat": (
        lambda x, n: (torch.cat([x, n, torch.empty(0)], -1), torch.stack([x, x.t()], -1)),
        floats(3, 3),
        ints(3, 2),
    ),
    "pad": (lambda x: (F.pad(x, (1, 2), value=3.0), F.pad(x, (-1, 0, 2, 0))), floats(3, 4)),
    "promotion": (lambda n, x: (n / 2, n * 0.5, n + x, n > 4.5, n == x, 3 - n, n**2, 2**n), ints(5), floats(5)),
    "small_integers": (
        lambda n: (n + 250, n * n * n, n < 300, n.clamp(max=4), -n, n.float()),
        ints(5, dtype=torch.uint8),
    ),
    "bool": (lambda a, b: (a + b, a * b, a & ~b, a | b, a == b, a * 2.5, a.sum()), ints(6) > 4, ints(6) > 4),
    "alpha": (
        lambda x, n: (torch.add(x, x, alpha=3), torch.sub(n, n, alpha=2), torch.add(x, 2, alpha=3)),
        floats(4),
        ints(4),
    ),
    "in_place_promotion": (lambda x, y: (x.add_(y), x.lt_(0.5)), floats(5), floats(5).double()),
    "scalar_tensors": (lambda h, s: (h * s, h + s, h > s), floats(5).bfloat16(), torch.tensor(1.00391)),
    "clamps": (
        lambda x, y: (x.clamp(0.5, -0.5), x.clamp(min=y), F.hardtanh(x), x.clamp_min(0.1)),
        floats(9),
        floats(9),
    ),
    "masks": (
        lambda x: (x.masked_fill(x > 0, -torch.inf), torch.where(x > 0, 1.0, 0.0), torch.where(x > 0, x, 2)),
        floats(9),
    ),
    "reductions": (
        lambda x: (x.sum(), x.mean((0, 2)), x.amax(-1, True), x.permute(2, 0, 1).sum(1), x[:0].sum(0)),
        floats(2, 3, 4),
    ),
    "scalars": (lambda x: (x.softmax(0), x.sum(0), x.t(), x.relu(), x.unsqueeze(0)), torch.tensor(2.0)),
    "constants": (
        lambda x: (x + torch.tensor([[1.5], [-0.0]]), torch.full_like(x, 7), torch.tensor([1j, 2]) * 2),
        floats(2, 3),
    ),
    "vectors": (
        lambda a, v: (a @ v, v @ a[0].t(), v @ v, a @ a[0].t(), torch.baddbmm(a[..., :1], a, a.mT, beta=0.5)),
        floats(2, 3, 4),
        floats(4),
    ),
    "pools": (
        lambda x: (
            *(F.max_pool2d(x, 3, 2, 1, ceil_mode=True), F.max_pool2d(x, 2, dilation=2), F.max_pool1d(x[0], 2)),
            *(
                F.avg_pool2d(x, 3, 2, ceil_mode=True),
                F.avg_pool2d(x, 3, 2, 1, True),
                F.avg_pool2d(x, 3, 1, 1, False, False),
            ),
            *(
                F.adaptive_avg_pool2d(x, (4, 3)),
                F.adaptive_avg_pool2d(x, 3),
                F.adaptive_avg_pool2d(x, 1),
                F.max_pool3d(x[None], 2),
            ),
        ),
        floats(2, 4, 8, 6),
    ),
    "norms": (
        lambda x, w: (
            F.layer_norm(x, (3, 4)),
            F.group_norm(x, 2, w, w),
            F.rms_norm(x, (4,), w),
            F.instance_norm(x),
            x.log_softmax(1),
        ),
        floats(2, 4, 3, 4),
        floats(4),
    ),
    "attention": (
        lambda q, k, mask: (
            F.scaled_dot_product_attention(q, k, k, is_causal=True, enable_gqa=True),
            F.scaled_dot_product_attention(q, q, q, mask, scale=0.3),
            F.scaled_dot_product_attention(q[0], q[0], q[1], mask > 0),
        ),
        *(floats(2, 4, 5, 8), floats(2, 2, 7, 8), floats(5, 5)),
    ),
    "unusual_dtypes": (
        lambda x: (x.to(torch.float8_e4m3fn).float(), x.view(torch.int32), x.to_sparse().to_dense()),
        floats(2, 3),
    ),
}


@pytest.mark.parametrize("name", CONVERSIONS)
def test_conversions(name):
    step, *args = CONVERSIONS[name]
    for options in ({"opt_level": 0}, {}):
        check(step, *args, **options)
