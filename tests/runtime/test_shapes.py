"""One compilation serves every size, and a new shape costs little."""

import gc
import weakref

import pytest
import torch
import torch.nn.functional as F
from models import assert_matches, mlp, net, op_counts, trained
from support import parse
from torch import nn
from torch.export import Dim

import fxdnn
from fxdnn.programs import program_of
from fxdnn.runtime.executor import plan, program
from fxdnn.runtime.weights import cache as weights


def dynamic_compile(model, args, axes=(0, 1)):
    return fxdnn.compile(model, args, dynamic_shapes=(dict.fromkeys(axes, Dim.DYNAMIC),))


def dynamic_backend(model, args, axes=(0, 1)):
    compiled = torch.compile(model, backend="fxdnn", dynamic=True, fullgraph=True)
    with torch.no_grad():
        compiled(*args)
    return compiled


both_entry_points = pytest.mark.parametrize("build", [dynamic_compile, dynamic_backend])


def compilations(compiled, model, shapes):
    """How many more it takes to get eager's results at these shapes."""
    before = fxdnn.cache_info().compilations
    for shape in shapes:
        assert_matches(compiled, model, torch.randn(shape))
    return fxdnn.cache_info().compilations - before


def encoder():
    def forward(m, x):
        q, k, v = (part.unflatten(-1, (2, 8)).transpose(1, 2) for part in (m.q(x), m.k(x), m.v(x)))
        attended = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(x.shape)
        x = m.norm(x + m.out(attended + m.positions[: x.shape[1]]))
        return x, F.gelu(m.q(x[:, 0]))

    layers = {name: nn.Linear(16, 16) for name in ("q", "k", "v", "out")}
    return net(forward, norm=nn.LayerNorm(16), positions=torch.randn(64, 16), **layers)


@both_entry_points
def test_new_shapes_compile_nothing_and_are_counted(build):
    model, shapes = encoder(), [(2, 9, 16), (7, 2, 16), (4, 33, 16)]
    compiled = build(model, (torch.randn(3, 8, 16),))
    before = fxdnn.cache_info()
    assert compilations(compiled, model, shapes + shapes[:2]) == 0
    after = fxdnn.cache_info()
    assert (after.misses - before.misses, after.hits - before.hits) == (3, 2)


@both_entry_points
def test_the_fusions_are_those_of_a_static_compile(build):
    def forward(m, x):
        y = m.a(x).relu()
        return m.head(F.adaptive_avg_pool2d((m.b(y) + y).relu(), 1).flatten(1)).softmax(-1)

    convs = [nn.Sequential(nn.Conv2d(n, 8, 3, padding=1), trained(nn.BatchNorm2d(8))) for n in (3, 8)]
    cnn = net(forward, a=convs[0], b=convs[1], head=nn.Linear(8, 5))
    for model, x, axes in ((cnn, torch.randn(2, 3, 9, 10), (0, 2, 3)), (encoder(), torch.randn(3, 8, 16), (0, 1))):
        compiled = build(model, (x,), axes)
        assert_matches(compiled, model, x)
        dynamic = op_counts(fxdnn.last_executed_graph())
        static = op_counts(fxdnn.compile(model, (x,)).graph_for(x))
        computing = [
            {name: n for name, n in found.items() if name.startswith(("onednn.", "kernel.", "fx.call"))}
            for found in (dynamic, static)
        ]
        assert computing[0] == computing[1]


def test_dynamos_float_attributes_are_fixed_until_they_change():
    model, counts = net(lambda m, x: (x * m.scale).tanh()), []
    model.scale = 0.5
    compiled = dynamic_backend(model, (torch.randn(3, 4),))
    assert op_counts(fxdnn.last_executed_graph())["fx.call"] == 0
    for model.scale in (0.5, 0.25, 3.0, -1.0):
        counts.append(compilations(compiled, model, [(5, 6)]))
    assert counts == [0, 1, 0, 0]


@pytest.mark.parametrize("example", [(3, 8, 16), (1, 8, 16), (1, 1, 16)])
def test_sizes_of_one_use_the_same_compilation(example):
    model = encoder()
    compiled = fxdnn.compile(model, (torch.randn(example),), dynamic_shapes=({0: Dim("b"), 1: Dim("t", max=64)},))
    assert compilations(compiled, model, [(1, 5, 16), (4, 1, 16), (1, 1, 16), (2, 7, 16)]) == 0


DIFFERENT_AT_ONE = {
    "branch": lambda x: x * 2 if x.shape[0] > 1 else x - 1,
    "test for 0": lambda x: x + 1 if x.shape[0] else x.sum(0),
    "python's min": lambda x: x / min(x.shape[0], 2),
    "sym_min": lambda x: x.new_ones(torch.sym_min(x.shape[0], 2)),
    "squeeze": lambda x: x.sum(1, keepdim=True).squeeze(),
    "head": lambda x: x[:2] + 1,
    "size of the head": lambda x: x[:2].sum(0) / x[:2].shape[0],
    "only the size of the head": lambda x: x / len(x[:2]),
    "pieces of the head": lambda x: x[:2].chunk(2)[-1] + 1,
    "rank after a squeeze": lambda x: x * x.squeeze().dim(),
    "tail": lambda x: x[-2:] + 1,
    "last but one": lambda x: x[-2:-1] + 1,
    "second": lambda x: x[1:2] + 1,
    "negative index": lambda x: torch.arange(9.0).repeat(2)[x.shape[0] - 2],
    "written view": lambda x: x.t().contiguous().add_(1),
    "returned view": lambda x: x.t().reshape(-1),
    "strides": lambda x: x.transpose(1, 0).unsqueeze(1).expand(-1, 2, -1).permute(2, 1, 0).flatten(0, 1).exp(),
    "cond": lambda x: torch.cond(x.shape[0] > 1, torch.sin, torch.cos, (x,)),
    "rank": lambda x: torch.linalg.svdvals(x[:, :2]),
}


@pytest.mark.parametrize("name", DIFFERENT_AT_ONE)
def test_a_graph_that_differs_at_zero_or_one_gets_one_variant_for_each(name):
    model = net(lambda m, x: DIFFERENT_AT_ONE[name](x))
    compiled = fxdnn.compile(model, (torch.randn(4, 5),), dynamic_shapes=({0: Dim.AUTO, 1: Dim.AUTO},))
    compilations(compiled, model, [(1, 6), (0, 6)])
    assert compilations(compiled, model, [(1, 7), (0, 7), (5, 3)]) == 0


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("use", [lambda y, n: y.repeat(n, 1), lambda y, n: y + torch.arange(n)[:, None, None]])
def test_a_dynamic_integer_outlasts_a_new_trace_at_one(use, saved, tmp_path):
    model = net(lambda m, x, n: use(x[:2] / x[:2].shape[0], n))
    compiled = fxdnn.compile(model, (torch.randn(4, 5), 3), dynamic_shapes=({0: Dim.AUTO}, Dim.DYNAMIC))
    if saved:
        compiled.save(tmp_path / "m.fxdnn")
        compiled = fxdnn.load(tmp_path / "m.fxdnn")
    for rows, n in [(1, 1), (1, 4), (3, 1), (1, 2), (5, 6)]:
        assert_matches(compiled, model, torch.randn(rows, 5), n)


@both_entry_points
def test_variants_share_their_packed_weights(build, monkeypatch):
    made, make = [], weights.WeightCache._make
    monkeypatch.setattr(weights.WeightCache, "_make", lambda *args: made.append(make(*args)) or made[-1])
    model = net(lambda m, x: m.fc(x).squeeze(0), fc=nn.Linear(256, 256))
    compiled = build(model, (torch.randn(3, 40, 256),))
    assert compilations(compiled, model, [(3, 40, 256), (1, 40, 256)]) == 1
    packed = [value.data_ptr() for entry in made for value in entry.values if value.nbytes >= 256 * 256 * 4]
    assert len(packed) == 2 and len(set(packed)) == 1


@both_entry_points
def test_sizes_that_depend_on_data(build):
    model = net(lambda m, x: (m.mlp(x[x[..., 0] > 0]).relu(), (x > 1).nonzero()), mlp=mlp())
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        compiled = build(model, (torch.randn(3, 5, 8),))
        before = fxdnn.cache_info().compilations
        one = -torch.ones(4, 2, 8).index_put_((torch.tensor(1), torch.tensor(0)), torch.tensor(-2.0))
        for x in (torch.randn(6, 7, 8), torch.randn(6, 7, 8), -torch.ones(2, 3, 8), one):
            assert_matches(compiled, model, x)
    assert fxdnn.cache_info().compilations == before


@pytest.mark.parametrize("rows", [1, 3, 10])
def test_a_size_outside_its_range_is_named(rows):
    model = net(lambda m, tokens: m.mlp(tokens), mlp=mlp())
    compiled = fxdnn.compile(model, (torch.randn(5, 8),), dynamic_shapes=({0: Dim("rows", min=4, max=9)},))
    with pytest.raises(fxdnn.FxdnnError, match=f"'tokens' .* size {rows} is outside its declared range, 4 to 9"):
        compiled(torch.randn(rows, 8))
    assert_matches(compiled, model, torch.randn(9, 8))


def step(self, x, cache):
    """Has a concat, primitives, PyTorch's kernel on the arena, and views of a weight and a result that slide."""
    for layer in self.layers:
        x = (layer(x) + self.table[cache.shape[1]]).tanh()
        grown = torch.cat([cache, x], 1)
        scaled = F.softmax(grown * cache.shape[1], -1)
        x = scaled.sum(1, keepdim=True)
    return grown, grown[:, -1], scaled.cumsum(1).exp()[:, 1:], scaled[:, -1] + 1


def stepper(depth):
    layers = nn.ModuleList(nn.Linear(8, 8) for _ in range(depth))
    model, x = net(step, layers=layers, table=torch.randn(100, 8)), torch.randn(2, 1, 8)
    return model, x, fxdnn.compile(model, (x, torch.randn(2, 4, 8)), dynamic_shapes=(None, {1: Dim.DYNAMIC}))


def test_the_work_for_a_new_shape_does_not_grow_with_the_layers(monkeypatch):
    made, counts = [], []
    monkeypatch.setattr(plan, "CommandList", lambda *args, make=plan.CommandList: made.append(args[0]) or make(*args))
    for depth in (3, 6):
        model, x, compiled = stepper(depth)
        for length in (4, 5):
            made.clear()
            assert_matches(compiled, model, x, torch.randn(2, length, 8))
        assert all(kind.symbols for kind in made)
        counts.append(len(made))
    assert counts[0] == counts[1] > 0


def test_a_growing_cache_seldom_moves_the_buffers_and_old_plans_go(monkeypatch):
    (model, x, compiled), placements, command_lists = stepper(1), [], []
    monkeypatch.setattr(program, "MAX_PLANS", 4)
    monkeypatch.setattr(plan.arena, "place", lambda lives, place=plan.arena.place: placements.append(1) or place(lives))

    def commands(kind, site, make=plan.CommandList):
        made = make(kind, site)
        command_lists.extend([(site.symbols, weakref.ref(made))] if kind.symbols else [])
        return made

    assert_matches(compiled, model, x, torch.randn(2, 4, 8))
    monkeypatch.setattr(plan, "CommandList", commands)
    placements.clear()
    gc.disable()
    try:
        for length in (*range(5, 60), 2, 31, 3):
            assert_matches(compiled, model, x, torch.randn(2, length, 8))
        assert {size for symbols, made in command_lists if made() for size in symbols.values()} == {59, 2, 31, 3}
    finally:
        gc.enable()
    assert len(placements) == 1


def test_earlier_results_and_plans_survive_a_larger_arena_and_new_weights():
    model, x, compiled = stepper(1)
    caches = [torch.randn(2, 7, 8), torch.randn(2, 90, 8), torch.randn(8, 9, 2).permute(2, 1, 0), torch.randn(2, 7, 8)]
    with torch.inference_mode():
        results = [compiled(x, cache) for cache in caches]
    torch.testing.assert_close(results, [model(x, cache) for cache in caches])
    model.table.neg_()
    assert_matches(compiled, model, x, caches[1])


def test_a_shape_too_large_for_memory_leaves_the_others_working():
    model = net(lambda m, x: (x[:, None] * x).softmax(-1).cumsum(0).sum())
    compiled = dynamic_compile(model, (torch.randn(8),), (0,))
    assert_matches(compiled, model, torch.randn(8))
    with pytest.raises(RuntimeError, match="allocate"):
        compiled(torch.empty(1 << 24))
    assert compilations(compiled, model, [(8,), (9,)]) == 0


def test_a_failure_names_its_own_layer_among_equal_ones():
    def forward(m, x, y):
        first = m.a(x)
        return first, m.b(y.index_select(0, first.argmax(-1) % 2))

    model, good = net(forward, a=nn.Embedding(9, 8), b=nn.Embedding(9, 8)), torch.tensor([1, 2])
    compiled, messages = fxdnn.compile(model, (good, good), dedup=False), set()
    for args in ((good + 8, good), (good, good + 8)):
        with pytest.raises(IndexError) as caught:
            compiled(*args)
        messages.add(str(caught.value))
    assert len(messages) == 2


TAIL = """
func.func @main(%x: !fx.tensor<f32[s0]>, %y: !fx.tensor<f32[s1]>, %z: !fx.tensor<f32[s1]>) -> !fx.tensor<f32[s1]> {
  %tail = fx.slice(%x, dim = 0, start = expr("s0 - s1")) : !fx.tensor<f32[s1]>
  %sum = kernel.launch(@add, [%tail, %z]) : !fx.tensor<f32[s1]>
  func.return %sum : !fx.tensor<f32[s1]>
}
kernel.loop @add(%a: !fx.tensor<f32[s1]>, %b: !fx.tensor<f32[s1]>) -> !fx.tensor<f32[s1]> {
  %c = fx.add(%a, %b) : !fx.tensor<f32[s1]>
  kernel.yield(%c)
}
"""


def test_each_shape_is_checked():
    program = program_of(parse(TAIL))
    for total, length in (9, 4), (7, 7), (5, 0), (30, 1), (0, 0), (6, 2):
        x, y = torch.randn(total), torch.randn(length)
        torch.testing.assert_close(program([x, y, y])[0], x[total - length :] + y)
    with pytest.raises(fxdnn.FxdnnError, match=r"has shape \[3\], expected \[2\]"):
        program([x, y, torch.randn(3)])
    with pytest.raises(fxdnn.FxdnnError, match="leaves its tensor"):
        program([torch.randn(1), y, y])


@pytest.mark.parametrize("length", [len, lambda x: x.shape[0]], ids=["fixed", "narrowed"])
def test_a_range_that_only_tracing_found_is_no_limit(length):
    def halves(x):
        return x * 2 if length(x) > 8 else x - 1

    compiled = fxdnn.compile(halves, (torch.randn(10),), dynamic_shapes=({0: torch.export.Dim.AUTO},))
    for x in map(torch.randn, (12, 5, 1, 3, 9)):
        torch.testing.assert_close(compiled(x), halves(x))
    bounded = fxdnn.compile(halves, (torch.randn(10),), dynamic_shapes=({0: torch.export.Dim.AUTO(max=11)},))
    with pytest.raises(fxdnn.FxdnnError, match=r"has shape \[12\]"):
        bounded(torch.randn(12))


def test_an_inferred_size_is_held_to_its_own_bounds_and_not_to_those_of_its_trace():
    def windows(x):
        return x.unflatten(0, (-1, 2)).sum(1) if len(x) > 6 else x + 1

    compiled = fxdnn.compile(windows, (torch.randn(8),), dynamic_shapes=({0: torch.export.Dim.AUTO(min=3, max=20)},))
    for x in map(torch.randn, (8, 4, 20)):
        torch.testing.assert_close(compiled(x), windows(x))
    for size in 2, 22:
        with pytest.raises(fxdnn.FxdnnError, match="outside its declared range, 3 to 20"):
            compiled(torch.randn(size))
