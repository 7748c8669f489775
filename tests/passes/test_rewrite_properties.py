"""The rewrites keep the results of random programs that are dense in views, concats, updates and writes."""

import random

import pytest
from support import assert_same, observe, run_passes
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block

from fxdnn.dialects import fx
from fxdnn.dialects.functions import WEIGHT, make_function, set_argument_attributes
from fxdnn.dialects.support.blocks import unattached
from fxdnn.dialects.support.sizes import parse_size, quotient
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.runtime.reference.interpreter import interpret

PIPELINES = [
    "fx-canonicalize,fx-recover-linear,fx-fold-batch-norm,fx-merge-matmuls,fx-canonicalize,fx-place-concats",
    "fx-update-in-place{distinct_arguments=true},fx-simplify-products{pad_to=4},fx-canonicalize",
    "fx-place-concats{max_parts=2},fx-merge-matmuls,fx-update-in-place,fx-recognize",
]


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.block = Block(arg_types=[TensorType.of("f32", shape) for shape in ([2, 3, 4], [2, 3, 4], [4, 1, 2])])
        self.values = list(self.block.args)

    def pick(self, like=None):
        if like is not None:
            return self.random.choice([v for v in self.values if tensor(v).shape == tensor(like).shape])
        return self.random.choice(self.values[-3:] if self.random.random() < 0.8 else self.values)

    def weight(self, *shape):
        return self.block.insert_arg(TensorType.of("f32", shape), len(self.block.args))

    def axis(self, x):
        return self.random.randrange(tensor(x).rank)

    def reshape(self, x):
        left, shape = tensor(x).numel, []
        for _ in range(self.random.randrange(4)):
            shape.append(self.random.choice([n for n in range(1, left + 1) if left % n == 0]))
            left //= shape[-1]
        return fx.reshape(x, [*shape, left])

    def permute(self, x):
        return fx.permute(x, self.random.sample(range(tensor(x).rank), tensor(x).rank))

    def expand(self, x):
        return fx.expand(x, [self.random.choice([1, 2]) if n == 1 else n for n in tensor(x).shape])

    def slice(self, x):
        dim, step = self.axis(x), self.random.choice([1, 1, 2])
        start = self.random.randrange(size := tensor(x).shape[dim])
        return fx.narrow(x, dim, start, self.random.randint(1, (size - start - 1) // step + 1), step)

    def copy(self, x):
        return fx.copy(x, tensor(x).dense(self.random.choice([None, tensor(x).order])))

    def arithmetic(self, x):
        return fx.pointwise(*self.random.choice([("mul", x, 1), ("add", x, 0), ("add", x, 2), ("sin", x)]))

    def concat(self, x):
        return fx.concat([x, self.pick(x)], self.axis(x))

    def rejoin(self, x):
        dim = self.axis(x)
        parts = [fx.narrow(x, dim, start, 1) for start in range(tensor(x).shape[dim])]
        return fx.concat(parts[self.random.randrange(len(parts)) :] + parts[:1] * self.random.randrange(2), dim)

    def concat_of_views(self, x):
        state, view, parts = self.random.getstate(), self.random.choice([self.permute, self.reshape]), []
        for function in ("sin", "cos"):
            self.random.setstate(state)
            parts.append(view(fx.pointwise(function, x)))
        return fx.concat(parts, self.axis(parts[0]))

    def linears(self, x):
        if tensor(x).shape[-1] > 8:
            return x
        self.keep(fx.linear(self.random.choice([x, self.pick(x)]), self.weight(3, tensor(x).shape[-1]), self.weight(3)))
        return fx.linear(x, self.weight(3, tensor(x).shape[-1]))

    def matmul(self, x):
        return fx.pointwise("sin", fx.matmul(x, fx.transpose(self.pick(x)))) if tensor(x).rank > 1 else x

    def write(self, x):
        return x if 0 in tensor(x).strides else fx.WriteOp(x, fx.pointwise("cos", self.pick(x)), type=x.type).result

    def update(self, x):
        new = x
        for _ in range(self.random.randint(1, 2) if tensor(x).is_contiguous else 0):
            dim = self.axis(x)
            start = self.random.randrange(tensor(x).shape[dim])
            arguments = (new, fx.narrow(self.pick(x), dim, 0, 1), dim, start, start + 1)
            new = self.keep(fx.CallOp("aten.slice_scatter.default", arguments, type=x.type).result)
            if self.random.random() < 0.3:
                self.keep(fx.pointwise("neg", self.pick()))
        if new is not x and self.random.random() < 0.6:
            self.keep(fx.WriteOp(x, new, type=x.type).result)
        return fx.pointwise("neg", new) if self.random.random() < 0.5 else new

    def keep(self, value):
        self.block.add_ops(unattached([value]))
        if tensor(value).numel <= 100:
            self.values.append(value)
        return value

    def module(self):
        views = [self.reshape, self.permute, self.expand, self.slice, self.copy]
        others = [self.arithmetic, self.concat, self.rejoin, self.concat_of_views, self.linears, self.matmul]
        writes = [self.write, self.update, self.update] * self.random.randrange(2)
        for _ in range(14):
            self.keep(self.random.choice(views * 2 + others + writes)(self.pick()))
        results = [self.random.choice(self.values) for _ in range(self.random.randrange(3))]
        results += [self.keep(fx.pointwise("neg", value)) for value in self.values[-1::-3]]
        function = make_function("main", self.block, results)
        set_argument_attributes(
            function, [{WEIGHT: f"w{arg.index}"} if arg.index > 2 else {} for arg in self.block.args]
        )
        return ModuleOp([function])


@pytest.mark.parametrize("seed", range(40))
def test_rewrites_keep_results(seed):
    original = Program(seed).module()
    original.verify()
    expected = observe(interpret, original)
    for pipeline in PIPELINES:
        assert_same(observe(interpret, run_passes(original.clone(), pipeline)), expected)


@pytest.mark.parametrize(
    ("size", "divisor", "expected"),
    [
        ("12*s0*s1", "4*s1", "3*s0"),
        ("s0*s1 + s0 + 2*s1 + 2", "s1 + 1", "s0 + 2"),
        ("6*s0", "4", None),
        ("s0 + 1", "s0", None),
        ("8", "s0", None),
        ("s0", "0", None),
    ],
)
def test_sizes_divide_exactly_or_not_at_all(size, divisor, expected):
    assert quotient(parse_size(size), parse_size(divisor)) == (expected and parse_size(expected))
