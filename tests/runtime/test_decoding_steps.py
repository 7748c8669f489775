"""A step that writes its cache in place is one native call, and a new length costs next to nothing."""

import operator
from itertools import product

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import fxdnn
from fxdnn.live.model import LiveModel
from fxdnn.options import Options
from fxdnn.runtime.executor import plan, program
from fxdnn.runtime.executor.growing import Growing, Horizon

HEADS, SHARED, SIZE, CAPACITY, WINDOW = 4, 2, 8, 40, 9
LAYERS = 2


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(50, HEADS * SIZE)
        self.layers = nn.ModuleList(nn.Linear(HEADS * SIZE, (HEADS + 2 * SHARED) * SIZE) for _ in range(LAYERS))

    def forward(self, ids, padding, caches):
        (batch, new), total, x = ids.shape, padding.shape[1], self.words(ids)
        queries, keys = torch.arange(total - new, total)[:, None], torch.arange(total)
        mask = (keys <= queries) & (keys > queries - WINDOW) & padding[torch.arange(batch)[:, None, None, None], keys]
        for layer, (past_keys, past_values) in zip(self.layers, caches, strict=True):
            q, k, v = layer(x).view(batch, new, -1, SIZE).transpose(1, 2).split([HEADS, SHARED, SHARED], 1)
            past_keys[:, :, total - new : total] = k * (queries * 0.1).cos()
            past_values[:, :, total - new : total] = v
            k, v = past_keys[:, :, :total].float(), past_values[:, :, :total].float()
            x = x + F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True).transpose(1, 2).flatten(2)
        return x


def empty_caches(batch, dtype=torch.float16):
    return [[torch.zeros(batch, SHARED, CAPACITY, SIZE, dtype=dtype) for _ in range(2)] for _ in range(LAYERS)]


def tokens(batch, total, new=1):
    return torch.randint(50, (batch, new)), torch.arange(total) >= torch.arange(batch)[:, None]


@pytest.fixture(scope="module")
def step():
    model, batch = Decoder().eval().requires_grad_(False), Dim("batch")
    shapes = {0: batch}, {0: batch, 1: Dim.DYNAMIC}, [[{0: batch}] * 2] * LAYERS
    return model, LiveModel(model, (*tokens(2, 5), empty_caches(2)), {}, shapes, Options())


def decode(model, call, lengths, caches):
    expected = [[part.clone() for part in pair] for pair in caches]
    for total in lengths:
        given = tokens(len(caches[0][0]), total)
        torch.testing.assert_close(call(*given), model(*given, expected), rtol=2e-3, atol=2e-3)
        torch.testing.assert_close(caches, expected, rtol=2e-3, atol=2e-3)


def test_nothing_runs_on_pytorch_and_the_cache_is_not_copied(step):
    _, compiled = step
    rows = compiled.explain().rows
    assert {row.runs_on for row in rows} <= {"kernel", "oneDNN"}
    assert not any(f"{SHARED}, s" in row.result for row in rows)


@pytest.mark.parametrize("batch", [1, 3])
def test_a_new_length_makes_no_commands_and_binds_no_signature(step, monkeypatch, batch):
    (model, compiled), caches = step, empty_caches(batch)
    decode(model, lambda *given: compiled(*given, caches), [3, 4], caches)
    monkeypatch.setattr(plan, "CommandList", None)
    monkeypatch.setattr(program.Signature, "bind", None)
    decode(model, lambda *given: compiled(*given, caches), range(5, CAPACITY), caches)


def series_of(compiled, caches, first, most=100, room=CAPACITY + 5):
    """The series from a length on, its tokens, and the padding of its one row."""
    ids, padding = torch.zeros(1, 1, dtype=torch.int64), (torch.arange(room) != 1)[None]
    executable, arguments = compiled._prepared((ids, padding[:, :first], caches), {})
    length = executable.build().program.signature.types[-2 * LAYERS - 1].shape[1]
    return executable.series(arguments, {str(length): 1}, most), ids, padding


@torch.no_grad()
@pytest.mark.parametrize(("most", "room", "calls"), [(100, 50, CAPACITY - 3), (7, 50, 7), (100, 12, 10)])
def test_a_series_ends_before_a_guard_or_an_arguments_memory_does(step, most, room, calls):
    (model, compiled), caches, expected = step, empty_caches(1), empty_caches(1)
    series, ids, padding = series_of(compiled, caches, 3, most, room)
    for total in range(3, 3 + calls):
        ids.random_(50)
        torch.testing.assert_close(series()[0], model(ids, padding[:, :total], expected), rtol=2e-3, atol=2e-3)
        compiled(*tokens(1, 4), empty_caches(1))  # Another caller's arena is its own.
    torch.testing.assert_close(caches, expected, rtol=2e-3, atol=2e-3)
    assert series() is None and caches[0][0]._version > 0
    series.close()


@torch.no_grad()
def test_a_series_stops_at_a_bad_index_and_when_what_it_relies_on_changes(step):
    model, compiled = step
    series, ids, _ = series_of(compiled, empty_caches(1), 3)
    with pytest.raises(IndexError):
        ids.fill_(50), series()
    ids.zero_()
    for state in torch.enable_grad(), torch.autocast("cpu"):
        with state:
            assert series() is None
    assert series() is not None
    model.words.weight.data = torch.randn(50, HEADS * SIZE)
    assert series() is None


@torch.no_grad()
@pytest.mark.parametrize("function", [lambda x: x.exp(), lambda x: x.cumsum(0).sum(), lambda x: x[::2].sum()])
def test_no_series_has_a_growing_result_an_op_of_pytorchs_or_a_quotient(function):
    compiled = LiveModel(function, (x := torch.randn(40)[:6],), {}, ({0: Dim.DYNAMIC},), Options())
    executable, arguments = compiled._prepared((x,), {})
    assert executable.series(arguments, dict.fromkeys(executable.build().program.signature.ranges, 1), 9) is None


def test_growing_numbers_answer_for_exactly_the_calls_that_agree():
    comparisons = operator.le, operator.lt, operator.ge, operator.gt, operator.eq, operator.ne
    for compare, start, step, other in product(comparisons, range(-7, 8), range(-3, 4), (0, 2)):
        answer = compare(3 - 2 * Growing(start, step, horizon := Horizon(20)) + 1, other)
        answers = [compare(3 - 2 * (start + step * n) + 1, other) for n in range(20)]
        assert horizon.calls > 0 and set(answers[: horizon.calls]) == {answer}
        assert compare in comparisons[4:] or horizon.calls == answers.count(answer)


def test_writes_to_arguments_that_overlap_keep_their_order():
    def update(a, b, x):
        a[1:] = x.exp()
        seen = b * 2
        b[:-1] = x.sum(0)
        a[0] = b[1]
        return seen + a

    x = torch.randn(3, 5)
    compiled = fxdnn.compile(update, (torch.ones(4, 5), torch.ones(4, 5), x))
    assert [row.op for row in compiled.explain().rows if row.runs_on == "PyTorch"] == ["fx.write"]
    ours, theirs = torch.ones(5, 5), torch.ones(5, 5)
    torch.testing.assert_close(compiled(ours[1:], ours[:-1], x), update(theirs[1:], theirs[:-1], x))
    torch.testing.assert_close(ours, theirs)


def test_a_table_is_indexed_as_in_eager():
    table = torch.randn(5, 2, 3)

    def pick(at):
        return table[at] + table[torch.arange(at.shape[1])[None].repeat(at.shape[0], 1)]

    compiled = fxdnn.compile(pick, (at := torch.tensor([[0, -5, 4], [-1, 2, 2]]),), dynamic_shapes=True)
    assert {row.runs_on for row in compiled.explain().rows} == {"kernel"}
    torch.testing.assert_close(compiled(at), pick(at))
    for wrong in at + 1, at - 1:
        with pytest.raises(IndexError):
            compiled(wrong)


def test_positions_match_eager_also_where_they_wrap_or_leave_the_tensor():
    def pick(table, x):
        rows, columns = torch.arange(x.shape[0], -x.shape[0], -2)[:, None] - 1, torch.arange(x.shape[1]) - 2
        return table[rows, columns], rows * 100 + columns

    table = torch.randn(6, 19)
    compiled = fxdnn.compile(pick, (table, torch.randn(3, 4)), dynamic_shapes=(None, {0: Dim.AUTO, 1: Dim.AUTO}))
    assert not [row for row in compiled.explain().rows if row.op.startswith("aten.")]
    for shape in (2, 2), (6, 21), (5, 9):
        torch.testing.assert_close(compiled(table, x := torch.randn(shape)), pick(table, x))
    for shape in (7, 3), (2, 22):
        with pytest.raises(IndexError):
            compiled(table, torch.randn(shape))
