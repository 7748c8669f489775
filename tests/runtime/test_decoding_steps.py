"""A step that writes its cache in place is one native call, and a new length costs next to nothing."""

import gc

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import fxdnn
from fxdnn.live.model import LiveModel
from fxdnn.options import Options
from fxdnn.runtime.executor import plan, program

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


def bound_call(compiled, caches):
    executable, arguments = compiled._prepared((*tokens(2, 2), caches), {})
    first = len(arguments) - 2 * LAYERS - 2
    call = executable.bind(arguments, [first, first + 1])
    return lambda *given: call(given)[0]


def test_a_bound_call_reads_only_what_varies(step, monkeypatch):
    (model, compiled), caches = step, empty_caches(2)
    bound = bound_call(compiled, caches)
    decode(model, bound, [2], caches)
    monkeypatch.setattr(program.WeightCache, "lookup", None)
    version = caches[1][0]._version
    decode(model, bound, range(3, CAPACITY), caches)
    assert caches[1][0]._version > version


def test_a_bound_call_refuses_what_an_ordinary_one_does(step):
    (model, compiled), caches = step, empty_caches(2)
    bound = bound_call(compiled, caches)
    decode(model, bound, [2, 3], caches)
    ids, padding = tokens(2, 4)
    for wrong in tokens(3, 4), (ids.float(), padding), (ids, None), tokens(2, CAPACITY + 1):
        with pytest.raises(fxdnn.FxdnnError):
            bound(*wrong)
    with pytest.raises(IndexError):
        bound(ids + 50, padding)
    decode(model, bound, [4, 5], caches)


def test_a_bound_call_lets_go_of_a_weight_whose_memory_is_freed(step):
    (model, compiled), caches = step, empty_caches(2)
    bound = bound_call(compiled, caches)
    decode(model, bound, [2, 3], caches)
    model.words.weight.data = torch.randn(50, HEADS * SIZE)
    gc.collect()
    decode(model, bound, [4, 5], caches)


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
