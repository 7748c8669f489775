"""Embedding bags, against eager."""

import itertools
import math

import pytest
import torch
import torch.nn.functional as F
from kernel_support import generate_for
from models import assert_matches, both_entry_points, check, net, op_counts, profiled
from support import assert_same, parse, run_passes
from torch import nn
from torch.export import Dim

import fxdnn
from fxdnn.dialects import kernel
from fxdnn.runtime.reference.interpreter import interpret

OFFSETS = torch.tensor([0, 0, 3, 4, 4, 30, 37])


def lookups(graph):
    """For each kernel of bags, its number of tables."""
    return [len(op.lookups) for op in graph.ops if isinstance(op, kernel.BagsOp)]


def every_kind(m, ids, offsets, scales):
    kinds = itertools.product((("sum", None), ("sum", scales), ("mean", None), ("max", None)), (None, 3))
    return [
        F.embedding_bag(ids, m.table, offsets, mode=mode, per_sample_weights=weights, padding_idx=padding, **m.options)
        for (mode, weights), padding in kinds
    ]


def with_every_kind(table, **options):
    model = net(every_kind, table=table)
    model.options = options
    return model


@pytest.mark.parametrize(
    ("lanes", "width", "dtype", "integer"),
    [
        (16, 150, torch.float32, torch.int64),
        (8, 24, torch.bfloat16, torch.int32),
        (4, 7, torch.float16, torch.int64),
        (8, 1, torch.float64, torch.int32),
    ],
)
def test_every_mode_matches_eager(monkeypatch, lanes, width, dtype, integer):
    generate_for(monkeypatch, lanes)
    monkeypatch.setenv("FXDNN_GUARD_BUFFERS", "1")
    table, ids = torch.randn(9, width).to(dtype), torch.randint(9, (37,), dtype=integer)
    table[3], table[4, 0], table[5, -1] = math.nan, math.inf, -math.inf
    ids[:4] = torch.tensor([1, 3, 2, 3])  # A NaN that is not first, and a bag of nothing but padding.
    assert lookups(check(with_every_kind(table), ids, OFFSETS.to(integer), torch.randn(37).to(dtype))) == [8]


@pytest.mark.parametrize("strided", ["nothing", "table", "scales"])
def test_indices_after_the_last_offset_count_where_they_do_in_eager(strided):
    table = torch.randn(5, 9).t() if strided == "table" else torch.randn(9, 5)
    scales = torch.randn(40, 2)[:, 0] if strided == "scales" else torch.randn(40)
    model, ids = with_every_kind(table, include_last_offset=True), torch.randint(9, (40,))
    compiled = fxdnn.compile(model, (ids, OFFSETS, scales))
    for offsets in (OFFSETS, OFFSETS.where(OFFSETS < 37, 40)):
        assert_same(compiled(ids, offsets, scales), model(ids, offsets, scales))
    assert lookups(fxdnn.last_executed_graph()) == [8]


def test_a_matrix_of_indices_takes_every_mode():
    model = with_every_kind(torch.randn(9, 20))
    graph = check(model, torch.randint(9, (5, 11)), None, torch.randn(5, 11))
    assert lookups(graph) == [8] and "fx.call" not in op_counts(graph)


def test_a_table_or_bag_of_one_row_lends_its_code_to_no_longer_one():
    def forward(m, ids, offsets):
        operands = (ids[:1] * 0, m.table[:1]), (ids[:1], m.table), (ids, m.table)
        return [F.embedding_bag(*pair, offsets) for pair in operands]

    assert lookups(check(net(forward, table=torch.randn(9, 4)), torch.tensor([5, 2, 7]), torch.tensor([0, 1]))) == [3]


def ranker(tables=5):
    def forward(m, ids, dense):
        return m.top(torch.cat([dense, *(table(ids[:, n]) for n, table in enumerate(m.tables))], 1))

    bags = (nn.EmbeddingBag(10 + n, 16, mode="sum", padding_idx=n) for n in range(tables))
    return net(forward, tables=nn.ModuleList(bags), top=nn.Linear(16 * tables + 3, 2))


@both_entry_points
def test_many_tables_are_read_in_place_by_one_launch(build):
    model, args = ranker(), (torch.randint(10, (300, 5, 3)), torch.randn(300, 3))
    graph = check(model, *args, build=build)
    (launch,) = (op for op in graph.walk() if isinstance(op, kernel.LaunchOp) and len(op.results) == 5)
    assert sum(value in launch.parent.args for value in launch.operands) == 5
    assert all(type.strides == (83, 1) for type in launch.result_types)
    assert not [name for name in profiled(build(model, args), *args) if name.startswith("aten::")]


def test_a_write_to_a_table_is_seen():
    model, args = ranker(2), (torch.randint(10, (4, 2, 3)), torch.randn(4, 3))
    compiled = fxdnn.compile(model, args)
    assert_matches(compiled, model, *args)
    model.tables[1].weight.data.normal_()
    assert_matches(compiled, model, *args)


@pytest.mark.slow
def test_a_saved_model_takes_any_batch_and_length_of_bags(tmp_path):
    model, batch = ranker(3), Dim("batch")
    shapes = {0: batch, 2: Dim("length")}, {0: batch}
    fxdnn.compile(model, (torch.randint(10, (4, 3, 5)), torch.randn(4, 3)), dynamic_shapes=shapes).save(tmp_path / "m")
    loaded = fxdnn.load(tmp_path / "m")
    for bags, length in (2, 19), (700, 2), (1, 1):
        assert_matches(loaded, model, torch.randint(10, (bags, 3, length)), torch.randn(bags, 3))
        graph = fxdnn.last_executed_graph()
        assert lookups(graph) == [3] and "fx.call" not in op_counts(graph)


@pytest.fixture(scope="module")
def jagged():
    def forward(m, first, second, offsets):
        return torch.cat([m.first(first, offsets[0]), m.second(second, offsets[1])], 1)

    model = net(forward, first=nn.EmbeddingBag(50, 8, mode="sum"), second=nn.EmbeddingBag(5, 8, mode="sum"))
    examples = torch.randint(5, (37,)), torch.randint(5, (40,)), OFFSETS.repeat(2, 1)
    return model, fxdnn.compile(model, examples, dynamic_shapes=({0: Dim.AUTO}, {0: Dim.AUTO}, {1: Dim.AUTO}))


@pytest.mark.parametrize(("bags", "count"), [(2, 2), (40, 3), (3, 3000), (3, 0)])
def test_jagged_features_take_any_lengths(jagged, bags, count):
    model, compiled = jagged
    offsets = F.pad(torch.randint(count + 1, (2, bags - 1)).sort().values, (1, 0))
    assert_matches(compiled, model, torch.randint(50, (count,)), torch.randint(5, (count + 2,)), offsets)


@pytest.mark.parametrize(("position", "index"), [(0, 5), (20, -1), (36, 2**32), (9, -(2**63))])
def test_a_bad_index_raises_and_names_its_table(jagged, position, index):
    model, compiled = jagged
    good, offsets = torch.randint(5, (37,)), OFFSETS.repeat(2, 1)
    bad = good.index_fill(0, torch.tensor(position), index)
    with pytest.raises(RuntimeError):
        model(good, bad, offsets)
    with pytest.raises(RuntimeError, match=r"index is out of range at .*test_bags.py:\d+ \(second\)"):
        compiled(good, bad, offsets)
    assert_matches(compiled, model, good + 45, good, offsets)


@pytest.mark.parametrize(("position", "offset"), [(0, 1), (0, -1), (3, 2), (3, 2**40), (11, 38), (11, -5)])
def test_bad_offsets_raise(jagged, position, offset):
    ids, offsets = torch.randint(5, (37,)), torch.arange(0, 36, 3).repeat(2, 1)
    offsets[0, position] = offset
    with pytest.raises(RuntimeError, match=r"offsets must rise from 0 .* \(first\)"):
        jagged[1](ids, ids, offsets)


def test_a_bad_index_in_a_matrix_raises():
    model, ids, dense = ranker(2), torch.randint(10, (4, 2, 9), dtype=torch.int32), torch.randn(4, 3)
    compiled = fxdnn.compile(model, (ids, dense))
    ids[3, 1, 8] = 10
    assert_matches(compiled, model, ids, dense)
    ids[3, 0, 8] = 10
    with pytest.raises(RuntimeError, match=r"out of range .*\(tables.0\)"):
        compiled(ids, dense)


def test_bags_that_depend_on_each_other_or_on_a_write_keep_their_order():
    def forward(m, ids):
        first = F.embedding_bag(ids, m.table)
        m.table.mul_(2)
        second = F.embedding_bag(ids, m.table)
        return first, F.embedding_bag(ids % 4, second)

    check(net(forward, table=torch.randn(9, 4)), torch.randint(9, (4, 2)))


@pytest.mark.parametrize("options", [{"generated_kernels": False}, {"opt_level": 0}])
def test_without_kernels_pytorch_pools(options):
    graph = check(ranker(2), torch.randint(10, (4, 2, 3)), torch.randn(4, 3), **options)
    assert op_counts(graph)["fx.embedding_bag"] == 2


@pytest.mark.slow
def test_tables_still_train():
    model, args = ranker(2).train(), (torch.randint(10, (4, 2, 3)), torch.randn(4, 3))
    calls = torch.compile(model, backend="fxdnn"), model
    assert_same(*(torch.autograd.grad(call(*args).square().sum(), list(model.parameters())) for call in calls))


@pytest.mark.parametrize("schedule", ["vectors = 1, prefetch = 0, grain = 3", "vectors = 3, prefetch = 256"])
def test_any_schedule_is_right_as_loops(schedule):
    table, ids, result = (f"!fx.tensor<{type}>" for type in ("f32[9, s0]", "i64[37]", "f32[s1, s0]"))
    operands = f"%w: {table}, %i: {ids}, %o: !fx.tensor<i64[s1]>"
    text = f"""
    kernel.bags @bags({operands}) -> {result} schedule<{schedule}, parallel_from = 0> {{
      %y = fx.embedding_bag(%w, %i, %o, mode = "mean") : {result}
      kernel.yield(%y)
    }}
    func.func @main({operands}) -> {result} {{
      %y = kernel.launch(@bags, [%w, %i, %o]) : {result}
      func.return %y : {result}
    }}"""
    native = run_passes(parse(str(run_passes(parse(text), "kernel-to-loops"))), "kernel-to-llvm")
    args = torch.randn(9, 43), torch.randint(9, (37,))
    assert_same(interpret(native, *args, OFFSETS), interpret(parse(text), *args, OFFSETS))
    assert interpret(native, args[0], args[1] + 9, OFFSETS[:0])[0].shape == (0, 43)
