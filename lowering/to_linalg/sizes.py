"""Computes symbolic sizes and numbers from a function's arguments."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import reduce
from typing import Any

from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import f64, i1, i64
from xdsl.ir import Attribute, SSAValue

from fxdnn.dialects.support.sizes import SYMBOL, Expr, Size, parse_size
from fxdnn.dialects.support.types import ScalarType, TensorType
from fxdnn.lowering.to_linalg.functions import OPS, Unsupported
from fxdnn.lowering.to_linalg.scalars import INDEX, Scalars

# The op for integers, and that for floats.
_BINARY: dict[Any, tuple[str, str]] = {
    **{ast.Add: ("addi", "addf"), ast.Sub: ("subi", "subf"), ast.Mult: ("muli", "mulf")},
    **{ast.FloorDiv: ("floordivsi", ""), ast.Div: ("", "divf")},
    **{ast.BitAnd: ("andi", ""), ast.BitOr: ("ori", ""), ast.BitXor: ("xori", "")},
    **{"min": ("minsi", "minimumf"), "max": ("maxsi", "maximumf")},
}
_PREDICATES: dict[Any, tuple[str, str]] = {
    **{ast.Eq: ("eq", "oeq"), ast.NotEq: ("ne", "une"), ast.Lt: ("slt", "olt"), ast.LtE: ("sle", "ole")},
    **{ast.Gt: ("sgt", "ogt"), ast.GtE: ("sge", "oge")},
}
_TO_INTEGER = {"floor": "floor", "ceil": "ceil", "trunc": "trunc", "int": "trunc", "round": "roundeven"}


def scalar_type(type: ScalarType) -> Attribute:
    """How a function takes or returns a Python number."""
    return i64 if isinstance(type.data, int) or type.data.is_integer else f64


class Sizes:
    """An integer is an `index`, a float an `f64`, and a truth an `i1`. Each is computed once, in the prologue."""

    def __init__(self, scalars: Scalars, types: Sequence[Attribute], arguments: Sequence[SSAValue]) -> None:
        self._scalars, self._known = scalars, dict[str, SSAValue]()
        # A second sweep reads sizes such as `s0 + s1`, of which a later argument gave one part.
        for type, argument in list(zip(types, arguments, strict=True)) * 2:
            for axis, size in enumerate(type.shape) if isinstance(type, TensorType) else [(None, type.data)]:  # type: ignore[attr-defined]
                if isinstance(size, Expr):
                    self._solve(size, argument, axis)

    def _solve(self, size: Expr, argument: SSAValue, axis: int | None) -> None:
        """Reads the one unknown symbol of a size that has the form `a*symbol + known`."""
        if len(unknown := size.symbols - self._known.keys()) != 1:
            return
        (symbol,), add = unknown, self._scalars.add
        factor = size.terms.get((symbol,), 0)
        rest = size - parse_size(symbol) * factor
        if isinstance(rest, Expr) and symbol in rest.symbols:
            return
        if axis is None:
            value = self.converted(argument, INDEX if argument.type == i64 else f64)
        else:
            value = add(tensor.DimOp(argument, self.of(axis)))
        value = value if rest == 0 else self._binary(ast.Sub, value, self.of(rest))
        self._known[symbol] = value if factor == 1 else self._binary(ast.FloorDiv, value, self.of(factor))
        if self._known[symbol] is not argument:
            self._known[symbol].name_hint = symbol

    def of(self, size: Size, type: Attribute | None = INDEX) -> SSAValue:
        with self._scalars.inside(self._scalars.prologue):
            value = self._evaluate(ast.parse(str(size), mode="eval").body)
            return self.converted(value, type or value.type)

    def converted(self, value: SSAValue, type: Attribute) -> SSAValue:
        scalars = self._scalars
        if value.type == type:
            return value
        if INDEX in (value.type, type):
            whole = value if value.type == INDEX else self.converted(value, i64)
            other = i64 if value.type == INDEX else INDEX
            return self.converted(scalars.apply("arith.index_cast", whole, type=other), type)
        source, target = ("bool" if each == i1 else str(each) for each in (value.type, type))
        return scalars.cast(value, source, target)

    def _unified(self, *values: SSAValue) -> list[SSAValue]:
        type = f64 if any(value.type == f64 for value in values) else INDEX
        return [self.converted(value, type) for value in values]

    def _math(self, name: str, *values: SSAValue) -> SSAValue:
        return self._scalars.apply(f"math.{name}", *(self.converted(value, f64) for value in values))

    def _binary(self, operator: Any, a: SSAValue, b: SSAValue) -> SSAValue:
        a, b = self._unified(self.converted(a, f64) if operator is ast.Div else a, b)
        if operator is ast.Mod:
            return self._binary(ast.Sub, a, self._binary(ast.Mult, self._binary(ast.FloorDiv, a, b), b))
        if operator is ast.FloorDiv and a.type == f64:
            return self._math("floor", self._binary(ast.Div, a, b))
        if operator in _PREDICATES:
            compare: Any = arith.CmpfOp if a.type == f64 else arith.CmpiOp
            return self._scalars.add(compare(a, b, _PREDICATES[operator][a.type == f64]))
        return self._scalars.apply(f"arith.{_BINARY[operator][a.type == f64]}", a, b)

    def _choose(self, test: SSAValue, then: SSAValue, otherwise: SSAValue) -> SSAValue:
        return self._scalars.apply("arith.select", self.converted(test, i1), *self._unified(then, otherwise))

    def _evaluate(self, node: ast.expr) -> SSAValue:
        if (text := ast.unparse(node)) not in self._known:
            self._known[text] = self._compute(node)
        return self._known[text]

    def _compute(self, node: ast.expr) -> SSAValue:
        value, constant = self._evaluate, self._scalars.constant
        match node:
            case ast.Constant(int(number)):
                return constant(int(number), INDEX)
            case ast.Constant(float(number)) | ast.Name("inf" | "nan" as number):
                return constant(float(number), f64)
            case ast.Name(name) if SYMBOL.fullmatch(name):
                raise Unsupported(f"the sizes of the arguments do not give {name}")
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
                return constant(-number, INDEX)
            case ast.UnaryOp(ast.USub(), operand):
                return self._binary(ast.Mult, constant(-1, INDEX), value(operand))
            case ast.UnaryOp(ast.Not(), operand):
                return self._binary(ast.Eq, value(operand), constant(0, INDEX))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return self._binary(type(op), value(left), value(right))
            case ast.BoolOp(ast.And(), parts):
                return reduce(lambda a, b: self._choose(a, b, a), map(value, parts))
            case ast.BoolOp(ast.Or(), parts):
                return reduce(lambda a, b: self._choose(a, a, b), map(value, parts))
            case ast.IfExp(test, then, otherwise):
                return self._choose(value(test), value(then), value(otherwise))
            case ast.Call(ast.Name("min" | "max" as name), parts):
                return reduce(lambda a, b: self._binary(name, a, b), map(value, parts))
            case ast.Call(ast.Name("abs"), [part]):
                return self._binary("max", value(part), value(ast.UnaryOp(ast.USub(), part)))
            case ast.Call(ast.Name("float"), [part]):
                return self.converted(value(part), f64)
            case ast.Call(ast.Name("pow"), [base, ast.Constant(int(count))]) if 0 < count <= 64:
                return reduce(lambda a, b: self._binary(ast.Mult, a, b), [value(base)] * count)
            case ast.Call(ast.Name("pow"), [base, exponent]):
                return self._math("powf", value(base), value(exponent))
            case ast.Call(ast.Name(name), [part]) if name in _TO_INTEGER:
                return self.converted(self._math(_TO_INTEGER[name], value(part)), INDEX)
            case ast.Call(ast.Name(name), [part]) if f"math.{name}" in OPS:
                return self._math(name, value(part))
        raise Unsupported(f"it needs the number {ast.unparse(node)}")
