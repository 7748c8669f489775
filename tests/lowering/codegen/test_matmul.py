"""The generated matmul against eager, as machine code of each width, and concats without oneDNN."""

import math

import pytest
import torch
import torch.nn.functional as F
from kernel_support import generate_for

import fxdnn
from fxdnn.dialects import kernel

pytestmark = pytest.mark.usefixtures("without_onednn")


class Of(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def matmuls(module):
    return [op for op in module.ops if isinstance(op, kernel.MatmulOp)]


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4, equal_nan=True)


CASES = {
    "remainders": (8, lambda a, b: a @ b, [(3, 13, 19), (3, 19, 21)], 1),
    "transposed": (16, lambda a, b: a.mT @ b.mT, [(2, 3, 37, 300), (2, 3, 70, 37)], 1),
    "broadcast batches": (4, lambda a, b: a @ b.mT, [(2, 1, 7, 530), (3, 16, 530)], 1),
    "gaps": (8, lambda a, b: a[:, ::2, 1::3] @ b[:, ::2, ::3], [(2, 9, 30), (2, 20, 40)], 1),
    "one column": (8, lambda a, b: a @ b, [(5, 1, 9), (5, 9, 1)], 1),
    "tail": (8, lambda a, b, c, d: F.gelu(a @ b * c) - d, [(2, 9, 8), (2, 8, 33), (2, 1, 1), (9, 33)], 4),
    "linear": (8, lambda x, w, b, r: (F.linear(x, w, b) + r).relu(), [(2, 5, 40), (24, 40), (24,), (2, 5, 24)], 4),
}


@pytest.mark.parametrize(("lanes", "function", "shapes", "members"), CASES.values(), ids=CASES)
def test_products_match_eager(monkeypatch, lanes, function, shapes, members):
    generate_for(monkeypatch, lanes)
    inputs = [torch.randn(shape) for shape in shapes]
    compiled = fxdnn.compile(Of(function), tuple(inputs))
    assert [len(op.members) for op in matmuls(compiled.graph_for(*inputs))] == [members]
    assert_close(compiled(*inputs), function(*inputs))
    inputs[0].view(-1)[1], inputs[1].view(-1)[-1] = math.nan, -math.inf
    assert_close(compiled(*inputs), function(*inputs))


@pytest.mark.parametrize("transposes", [False, True])
def test_one_kernel_serves_every_size(transposes):
    def inputs(batch, rows, depth, columns):
        b = torch.randn(batch, columns, depth) if transposes else torch.randn(batch, depth, columns)
        return torch.randn(batch, rows, depth), b

    model = Of(lambda a, b: a @ (b.mT if transposes else b) + 1)
    compiled = fxdnn.compile(model, inputs(2, 5, 7, 9), dynamic_shapes=True)
    for sizes in ((2, 5, 7, 9), (3, 301, 260, 35), (2, 2, 0, 3)):
        assert_close(compiled(*(given := inputs(*sizes))), model(*given))
    (definition,) = matmuls(compiled.graph_for(*inputs(2, 5, 7, 9)))
    assert len(definition.inputs[0].symbols | definition.inputs[1].symbols) == 4


@pytest.mark.parametrize(("returns_a_part", "copies"), [(False, ""), (True, "PyTorch's copy")])
def test_the_parts_of_a_concat_are_produced_in_place_where_they_can_be(returns_a_part, copies):
    def function(a, b):
        part = a @ b
        return torch.cat([part, b, a.mT], 0), *[part] * returns_a_part

    inputs = torch.randn(8, 8), torch.randn(8, 8)
    compiled = fxdnn.compile(Of(function), inputs)
    assert_close(compiled(*inputs), function(*inputs))
    assert [row.implementation for row in compiled.explain().rows if row.op == "kernel.concat"] == [copies]
