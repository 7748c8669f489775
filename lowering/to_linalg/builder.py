"""Builds tensors with `linalg` and `tensor` ops, and holds the table of conversions that use it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

from xdsl.dialects import builtin, linalg, scf, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, ArrayAttr, DenseArrayBase, IntegerAttr, i64
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.utils import split_dynamic_index_list
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from fxdnn.dialects.native.builder import Value, least
from fxdnn.dialects.native.dtypes import REGISTER
from fxdnn.dialects.support.sizes import Expr, Size, product
from fxdnn.dialects.support.types import DTYPES, FLOATS
from fxdnn.lowering.to_linalg.functions import Body, Unsupported, upstream
from fxdnn.lowering.to_linalg.scalars import INDEX, Scalars, element_type, rounded
from fxdnn.lowering.to_linalg.sizes import Sizes

Shape = Sequence[Size]
F = TypeVar("F", bound=Callable[..., Any])
ZERO = AffineExpr.constant(0)

CONVERSIONS: dict[type | str, Callable[..., Any]] = {}
"""By an op's class, or by the target of an `fx.call`, less any `aten.`."""


def converts(*keys: type | str) -> Callable[[F], F]:
    """Registers `conversion(builder, op, arguments...)`, which gets and returns `Tensor`s.

    An op's arguments come by name, and those of a call, such as `"gather.default"`, as ATen takes them.
    """

    def register(conversion: F) -> F:
        CONVERSIONS.update(dict.fromkeys(keys, conversion))
        return conversion

    return register


class Tensor(NamedTuple):
    """A value, with what its MLIR type leaves out: the symbols of its sizes, and whether it has a sign."""

    value: SSAValue
    dtype: str
    shape: tuple[Size, ...]

    @property
    def rank(self) -> int:
        return len(self.shape)


Access = tuple[Tensor, Sequence[AffineExpr]]
"""A tensor, and the element of it that one turn of the loops reads."""


def loops(count: int) -> list[AffineExpr]:
    return [AffineExpr.dimension(position) for position in range(count)]


def tensor_type(dtype: str, shape: Shape) -> builtin.TensorType[Attribute]:
    return builtin.TensorType(element_type(dtype), [n if isinstance(n, int) else DYNAMIC_INDEX for n in shape])


def resized(shape: Shape, axis: int, size: Size) -> tuple[Size, ...]:
    return (*shape[:axis], size, *shape[axis + 1 :])


def wide(dtype: str) -> str:
    """The dtype in which sums are taken."""
    return dtype if dtype == "bool" else REGISTER[dtype]


def lowest(dtype: str) -> float:
    return -math.inf if dtype in FLOATS else -(256 ** DTYPES[dtype].bytes) // 2 if dtype[0] == "i" else 0


def larger(a: Value, b: Value) -> Value:
    """Keeps NaN. It is one op, by which other compilers know a reduction."""
    return a | b if a.kind == "i1" else upstream("arith.maximumf" if a.is_float else "arith.maxsi", a, b)


def _cuts(source: Shape, target: Shape) -> list[tuple[int, int]]:
    """Where both shapes can be cut into runs of axes with equally many elements."""
    cuts = [(0, 0)]
    for i in range(1, len(source)) if 0 not in source else ():
        ends = range(cuts[-1][1] + 1, len(target))
        cuts += [(i, j) for j in ends if product(source[:i]) == product(target[:j])][:1]
    return [*cuts, (len(source), len(target))]


def _groups(cuts: Sequence[int]) -> Any:
    return ArrayAttr(ArrayAttr(IntegerAttr(axis, i64) for axis in range(*run)) for run in pairwise(cuts))


class Builder(Scalars):
    """Writes one function. It starts from the types that the arguments have in fx, and their new values."""

    def __init__(self, types: Sequence[Attribute], arguments: Sequence[SSAValue]) -> None:
        super().__init__()
        self.sizes = Sizes(self, types, arguments)

    def number(self, number: Any, dtype: str = "i64") -> Value:
        """A literal or symbolic number, for use in a body. It is not yet rounded to a narrow dtype."""
        kind = REGISTER[dtype]
        if isinstance(number, complex):
            raise Unsupported("it has a complex number")
        if isinstance(number, Expr):
            return self.captured(self.sizes.of(number, element_type(kind)), kind)
        return self.code.constant(bool(number) if dtype == "bool" else number, kind)

    def scalar(self, number: Any, dtype: str) -> SSAValue:
        return self.stored(self.number(number, dtype), dtype)

    def element(self, x: Tensor, indices: Sequence[Value]) -> Value:
        """In a body, an element that is known to exist."""
        return self.code.step("element", (x.value, x.dtype, *indices), self.number(0, x.dtype).type)

    def lookup(self, x: Tensor, indices: Sequence[Value], given: Sequence[int]) -> Value:
        """An element whose indices on the axes `given` come from data. Out of range, it is NaN or 0."""
        found, safe = self.number(True, "bool"), list(indices)
        for axis in given:
            inside = (index := rounded(safe[axis], "i64")).below(self.number(x.shape[axis]))
            found, safe[axis] = inside if axis == given[0] else found & inside, inside.select(index, 0)
        return found.select(self.element(x, safe), math.nan if x.dtype in FLOATS else 0)

    def _mixed(self, sizes: Shape) -> list[SSAValue | int]:
        return [size if isinstance(size, int) else self.sizes.of(size) for size in sizes]

    def empty(self, dtype: str, shape: Shape) -> Tensor:
        dynamic = [self.sizes.of(size) for size in shape if isinstance(size, Expr)]
        return Tensor(self.add(tensor.EmptyOp(dynamic, tensor_type(dtype, shape))), dtype, tuple(shape))

    def full(self, dtype: str, shape: Shape, number: Any) -> Tensor:
        empty = self.empty(dtype, shape)
        return empty._replace(value=self.add(linalg.ops.FillOp([self.scalar(number, dtype)], [empty.value])))

    def generic(self, dtype: str, shape: Shape, body: Body, *inputs: Access, initial: float | None = None) -> Tensor:
        """The first loops run over `shape`. With `initial`, the others reduce, and `body` gets the total last."""
        used = (loop for _, indices in inputs for index in indices for loop in index.used_dims())
        count = max(len(shape), max(used, default=-1) + 1)
        result = self.empty(dtype, shape) if initial is None else self.full(dtype, shape, initial)
        accesses = [*inputs, (result, loops(len(shape)))]
        dtypes = [x.dtype for x, _ in accesses]
        with self.inside(Block(arg_types=map(element_type, dtypes))) as block:
            read = len(inputs) + (initial is not None)
            self.add(linalg.ops.YieldOp(self.evaluate(body, block.args[:read], dtypes[:read], dtype)))
        maps = [AffineMapAttr(AffineMap(count, 0, tuple(indices))) for _, indices in accesses]
        kinds = [IteratorTypeAttr.parallel()] * len(shape) + [IteratorTypeAttr.reduction()] * (count - len(shape))
        operands = [x.value for x, _ in inputs]
        op = linalg.ops.GenericOp(operands, [result.value], Region(block), maps, kinds, [result.value.type])
        return result._replace(value=self.add(op))

    def generate(self, dtype: str, shape: Shape, body: Body) -> Tensor:
        """Each element is `body` of its indices."""
        return self.generic(dtype, shape, lambda: body(*map(self.position, range(len(shape)))))

    def broadcast(self, x: Tensor, shape: Shape) -> Access:
        """How loops over `shape` read `x`."""
        first = len(shape) - x.rank
        pairs = list(zip(x.shape, shape[first:], strict=True))
        if any(isinstance(size, Expr) and goal not in (size, 1) for size, goal in pairs):
            # Only the call will tell whether such a size is the goal or 1, and a map cannot say "either".
            source, lasts = x, [self.number(size - 1) for size in x.shape]
            goal = [1 if size == 1 else goal for size, goal in pairs]
            x = self.generate(x.dtype, goal, lambda *at: self.element(source, list(map(least, at, lasts))))  # type: ignore[arg-type]
        indices = zip(pairs, loops(len(shape))[first:], strict=True)
        return x, [ZERO if size == 1 != goal else index for (size, goal), index in indices]

    def map(self, dtype: str, shape: Shape, body: Body, *inputs: Tensor) -> Tensor:
        return self.generic(dtype, shape, body, *(self.broadcast(x, shape) for x in inputs))

    def conform(self, x: Tensor, dtype: str, shape: Shape) -> Tensor:
        """`x`, cast and broadcast."""
        same = x.dtype == dtype and x.shape == tuple(shape)
        return x if same else self.map(dtype, shape, lambda value: value, x)

    def retyped(self, x: Tensor, shape: Shape) -> Tensor:
        """`x`, whose sizes are known to equal these."""
        type = tensor_type(x.dtype, shape)
        return Tensor(x.value if x.value.type == type else self.add(tensor.CastOp(x.value, type)), x.dtype, (*shape,))

    def reduce(self, x: Tensor, dims: Sequence[int], body: Body, initial: float, dtype: str | None = None) -> Tensor:
        """Folds `body(element, total)` over axes, which stay as size 1."""
        kept = [axis for axis in range(x.rank) if axis not in dims]
        indices = [loops(x.rank)[[*kept, *dims].index(axis)] for axis in range(x.rank)]
        shape = [x.shape[axis] for axis in kept]
        result = self.generic(dtype or wide(x.dtype), shape, body, (x, indices), initial=initial)
        return self.reshape(result, [1 if axis in dims else size for axis, size in enumerate(x.shape)])

    def sum(self, x: Tensor, dims: Sequence[int]) -> Tensor:
        return self.reduce(x, dims, lambda value, total: total + value, 0)

    def contract(self, shape: Shape, a: Access, b: Access) -> Tensor:
        """Sums the products of two tensors."""
        return self.generic(wide(a[0].dtype), shape, lambda x, y, total: total + x * y, a, b, initial=0)

    def permute(self, x: Tensor, dims: Sequence[int]) -> Tensor:
        indices = [loops(x.rank)[list(dims).index(axis)] for axis in range(x.rank)]
        return self.generic(x.dtype, [x.shape[axis] for axis in dims], lambda value: value, (x, indices))

    def reshape(self, x: Tensor, shape: Shape) -> Tensor:
        if x.shape == tuple(shape):
            return x
        if not x.shape:  # xDSL does not verify an `expand_shape` of a scalar.
            return self.conform(x, x.dtype, shape)
        if shape:
            sources, targets = map(list, zip(*_cuts(x.shape, shape), strict=True))
            middle, other = self._collapsed(x.shape, sources), self._collapsed(shape, targets)
        else:
            x, sources, targets, middle, other = self.retyped(x, [1] * x.rank), [0], [0], [], []
        if len(middle) < x.rank:
            properties = {"reassociation": _groups(sources)}
            types = [tensor_type(x.dtype, middle)]
            value = self.add(
                tensor.CollapseShapeOp.create(operands=[x.value], result_types=types, properties=properties)
            )
            x = Tensor(value, x.dtype, tuple(middle))
        x = self.retyped(x, other)
        if len(other) < len(shape):
            static, dynamic = split_dynamic_index_list(self._mixed(shape), DYNAMIC_INDEX)
            op = tensor.ExpandShapeOp(x.value, dynamic, _groups(targets), static, tensor_type(x.dtype, shape))
            return Tensor(self.add(op), x.dtype, tuple(shape))
        return self.retyped(x, shape)

    @staticmethod
    def _collapsed(shape: Shape, cuts: Sequence[int]) -> list[Size]:
        """MLIR wants a run with a dynamic size to be dynamic, even if another of its sizes is 0."""
        runs = (shape[start:end] for start, end in pairwise(cuts))
        return [product(run) or next((size for size in run if isinstance(size, Expr)), 0) for run in runs]

    def slice(self, x: Tensor, dim: int, start: Size | SSAValue, length: Size, step: int = 1) -> Tensor:
        shape = resized(x.shape, dim, length)
        op = tensor.ExtractSliceOp(x.value, *self._region_of(shape, dim, start, step), tensor_type(x.dtype, shape))
        return Tensor(self.add(op), x.dtype, shape)

    def with_slice(self, x: Tensor, part: Tensor, dim: int, start: Size | SSAValue, step: int = 1) -> Tensor:
        lists = [
            split_dynamic_index_list(each, DYNAMIC_INDEX) for each in self._region_of(part.shape, dim, start, step)
        ]
        names = ("static_offsets", "static_sizes", "static_strides")
        op = tensor.InsertSliceOp.build(
            operands=[part.value, x.value, *(dynamic for _, dynamic in lists)],
            properties={n: DenseArrayBase.from_list(i64, static) for n, (static, _) in zip(names, lists, strict=True)},
            result_types=[x.value.type],
        )
        return x._replace(value=self.add(op))

    def _region_of(self, shape: Shape, dim: int, start: Size | SSAValue, step: int) -> tuple[Any, Any, Any]:
        offsets: list[SSAValue | int] = [0] * len(shape)
        offsets[dim] = self.sizes.of(start) if isinstance(start, Expr) else start
        return offsets, self._mixed(shape), resized([1] * len(shape), dim, step)

    def concat(self, parts: Sequence[Tensor], dim: int) -> Tensor:
        parts = [part for part in parts if part.shape[dim] != 0] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        shape = resized(parts[0].shape, dim, sum(part.shape[dim] for part in parts))
        op = tensor.ConcatOp([part.value for part in parts], dim, tensor_type(parts[0].dtype, shape))
        return Tensor(self.add(op), parts[0].dtype, shape)

    def pad(self, x: Tensor, before: Sequence[int], after: Sequence[int], number: Any) -> Tensor:
        if not any((*before, *after)):
            return x
        shape = tuple(a + size + b for a, size, b in zip(before, x.shape, after, strict=True))
        with self.inside(Block(arg_types=[INDEX] * x.rank)) as block:
            self.add(tensor.YieldOp(self.scalar(number, x.dtype)))
        op = tensor.PadOp(x.value, [], [], Region(block), before, after, tensor_type(x.dtype, shape))
        return Tensor(self.add(op), x.dtype, shape)

    def region(self, like: Sequence[Tensor], body: Callable[..., Any], *first: Attribute) -> Region:
        """A block that takes values of the types `first`, and then tensors. `body` gives its terminator."""
        with self.inside(Block(arg_types=[*first, *(x.value.type for x in like)])) as block:
            self.add(body(*block.args[: len(first)], *self.like(like, block.args[len(first) :])))
        return Region(block)

    @staticmethod
    def like(tensors: Sequence[Tensor], values: Sequence[SSAValue]) -> list[Tensor]:
        return [x._replace(value=value) for x, value in zip(tensors, values, strict=True)]

    def loop(self, count: Size, carried: Sequence[Tensor], body: Callable[..., Sequence[Tensor]]) -> list[Tensor]:
        """Runs `body(index, *carried)`, which returns what the next turn carries."""

        def turn(index: SSAValue, *tensors: Tensor) -> scf.YieldOp:
            pairs = zip(body(index, *tensors), carried, strict=True)
            return scf.YieldOp(*(self.retyped(new, old.shape).value for new, old in pairs))

        start, stop, step = map(self.sizes.of, (0, count, 1))
        self.add(op := scf.ForOp(start, stop, step, [x.value for x in carried], self.region(carried, turn, INDEX)))
        return self.like(carried, op.results)
