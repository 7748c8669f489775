"""Sizes that may be symbolic: polynomials over symbols and opaque terms such as `(s0 // 2)`."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache
from typing import Any

# `s` symbols are read from the arguments. `u` (integer), `zf` and `zuf` (float) depend on tensor contents.
SYMBOL = re.compile(r"\b(?:s|u|zf|zuf)\d+\b")
MAX_EXPONENT = 64
MAX_TERMS = 1024


def _power(base: Any, exponent: Any) -> Any:
    return base**exponent if abs(exponent) <= MAX_EXPONENT else math.pow(base, exponent)


_MATH = "floor ceil trunc sqrt sin cos tan sinh cosh tanh asin acos atan log2"
_FUNCTIONS: dict[str, Any] = {name: getattr(math, name) for name in _MATH.split()}
_FUNCTIONS |= {f.__name__: f for f in (min, max, abs, round, float, int)} | {"pow": _power}
_OPERATORS: dict[type, Any] = {
    **{ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Pow: _power},
    **{ast.Div: operator.truediv, ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod},
    **{ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor, ast.Invert: operator.invert},
    **{ast.UAdd: operator.pos, ast.USub: operator.neg, ast.Not: operator.not_},
    **{ast.Eq: operator.eq, ast.Lt: operator.lt, ast.LtE: operator.le},
    **{ast.NotEq: operator.ne, ast.Gt: operator.gt, ast.GtE: operator.ge},
}

Terms = dict[tuple[str, ...], int]
Bindings = Mapping[str, Any]


def _evaluator(node: ast.expr) -> Callable[[Bindings], Any]:
    """What arithmetic computes, as closures. Sizes come from files, so Python never runs their text."""
    match node:
        case ast.Constant(int() | float() as number):
            return lambda bindings: number
        case ast.Name("inf" | "nan" as name):
            return _evaluator(ast.Constant(float(name)))
        case ast.Name(name) if SYMBOL.fullmatch(name):
            return operator.itemgetter(name)
        case ast.UnaryOp(op, operand):
            return _applying(_OPERATORS[type(op)], [operand])
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
            return _applying(_OPERATORS[type(op)], [left, right])
        case ast.Call(ast.Name(name), operands, []) if name in _FUNCTIONS:
            return _applying(_FUNCTIONS[name], operands)
        case ast.Compare(left, [op, *ops], [middle, *others]) if ops:
            return _evaluator(
                ast.BoolOp(ast.And(), [ast.Compare(left, [op], [middle]), ast.Compare(middle, ops, others)])
            )
        case ast.BoolOp(op, [first, *rest]):
            a, b = _evaluator(first), _evaluator(ast.BoolOp(op, rest) if rest[1:] else rest[0])
            if isinstance(op, ast.And):
                return lambda bindings: a(bindings) and b(bindings)
            return lambda bindings: a(bindings) or b(bindings)
        case ast.IfExp():
            test, then, otherwise = map(_evaluator, (node.test, node.body, node.orelse))
            return lambda bindings: then(bindings) if test(bindings) else otherwise(bindings)
    raise ValueError("not arithmetic")


def _applying(function: Callable[..., Any], operands: Iterable[ast.expr]) -> Callable[[Bindings], Any]:
    match list(map(_evaluator, operands)):
        case [a]:
            return lambda bindings: function(a(bindings))
        case [a, b]:
            return lambda bindings: function(a(bindings), b(bindings))
        case parts:
            return lambda bindings: function(*[part(bindings) for part in parts])


@lru_cache(maxsize=4096)
def _evaluator_of(text: str) -> Callable[[Bindings], Any]:
    return _evaluator(ast.parse(text, mode="eval").body)


def _is_integer(node: ast.expr) -> bool:
    match node:
        case ast.Constant(number):
            return isinstance(number, int)
        case ast.Name(name):
            return name[0] in "su"
        case ast.Compare() | ast.UnaryOp(ast.Not()):
            return True
        case ast.Call(ast.Name("floor" | "ceil" | "trunc" | "int" | "round"), [_]):
            return True
        case ast.BinOp(base, ast.Pow(), exponent) | ast.Call(ast.Name("pow"), [base, exponent]):
            small = isinstance(exponent, ast.Constant) and exponent.value in range(MAX_EXPONENT + 1)
            return small and _is_integer(base) and _is_integer(exponent)
        case ast.Call(ast.Name("min" | "max" | "abs" | "round"), parts) | ast.BoolOp(_, parts):
            return all(map(_is_integer, parts))
        case ast.UnaryOp(_, operand):
            return _is_integer(operand)
        case ast.BinOp(left, op, right):
            return not isinstance(op, ast.Div) and _is_integer(left) and _is_integer(right)
        case ast.IfExp(_, then, otherwise):
            return _is_integer(then) and _is_integer(otherwise)
    return False


class Expr:
    """A number known only at run time. Equal polynomials compare equal; constants are plain ints."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        first, *rest = map(_term_text, sorted(terms.items(), reverse=True))
        self.text = first + "".join(f" - {term[1:]}" if term[0] == "-" else f" + {term}" for term in rest)

    @cached_property
    def symbols(self) -> frozenset[str]:
        return frozenset(SYMBOL.findall(self.text))

    @property
    def is_symbol(self) -> bool:
        return SYMBOL.fullmatch(self.text) is not None

    @cached_property
    def is_integer(self) -> bool:
        """Whether its value is an int or a bool, whatever the symbols are."""
        return _is_integer(ast.parse(self.text, mode="eval").body)

    @property
    def evaluator(self) -> Callable[[Bindings], Any]:
        return _evaluator_of(self.text)

    def evaluate(self, bindings: Bindings) -> Any:
        return _evaluator_of(self.text)(bindings)

    def __add__(self, other: Size) -> Size:
        terms = dict(self.terms)
        for factors, coefficient in _terms(other).items():
            terms[factors] = terms.get(factors, 0) + coefficient
        return _from_terms(terms)

    def __mul__(self, other: Size) -> Size:
        terms: Terms = {}
        for left, a in self.terms.items():
            for right, b in _terms(other).items():
                factors = tuple(sorted(left + right))
                terms[factors] = terms.get(factors, 0) + a * b
        return _from_terms(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def __sub__(self, other: Size) -> Size:
        return self + other * -1

    def __rsub__(self, other: Size) -> Size:
        return self * -1 + other

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return self.text


Size = int | Expr


def _term_text(term: tuple[tuple[str, ...], int]) -> str:
    factors, coefficient = term
    return "*".join(factors if coefficient == 1 and factors else (str(coefficient), *factors))


def _terms(size: Size) -> Terms:
    return size.terms if isinstance(size, Expr) else {(): size}


def _from_terms(terms: Terms) -> Size:
    terms = {factors: coefficient for factors, coefficient in terms.items() if coefficient}
    if len(terms) > MAX_TERMS:
        raise ValueError(f"a size has more than {MAX_TERMS} terms")
    return Expr(terms) if any(terms.keys()) else terms.get((), 0)


class _CheckedPowers(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Pow):
            return ast.Call(ast.Name("pow"), [node.left, node.right], [])
        return node


def _has_float_terms(node: ast.expr) -> bool:
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
            return _has_float_terms(left) or _has_float_terms(right)
        case ast.BinOp(base, ast.Pow(), exponent) | ast.Call(ast.Name("pow"), [base, exponent]):
            return not (_is_integer(base) and _is_integer(exponent))
        case ast.UnaryOp(ast.USub(), operand):
            return _has_float_terms(operand)
    return not _is_integer(node)


def _from_ast(node: ast.expr) -> Size:
    match node:
        case ast.Constant(int(number)) if not isinstance(number, bool):
            return number
        case ast.BinOp(left, ast.Add(), right):
            return _from_ast(left) + _from_ast(right)
        case ast.BinOp(left, ast.Sub(), right):
            return _from_ast(left) - _from_ast(right)
        case ast.BinOp(left, ast.Mult(), right):
            return _from_ast(left) * _from_ast(right)
        case ast.BinOp(left, ast.Pow(), ast.Constant(int(exponent))) if exponent <= 8:
            return product([_from_ast(left)] * exponent)
        case ast.UnaryOp(ast.USub(), operand):
            return _from_ast(operand) * -1
    return _opaque(node)


def _opaque(node: ast.expr) -> Expr:
    node = _CheckedPowers().visit(node)
    text = ast.unparse(node)
    return Expr({(text if isinstance(node, ast.Name | ast.Call | ast.Constant) else f"({text})",): 1})


@lru_cache(maxsize=4096)
def parse_size(text: str) -> Size:
    """Reads arithmetic in Python's syntax. Raises ValueError on anything else."""
    try:
        tree = ast.parse(text.strip(), mode="eval").body
        _evaluator(tree)
    except SyntaxError as error:
        raise ValueError(f"{text!r} is not an arithmetic expression") from error
    except ValueError:
        raise ValueError(f"{text!r} is not arithmetic on symbols such as s0") from None
    # Floats round at each step, so their sums and products keep the order in which they were written.
    return _opaque(tree) if _has_float_terms(tree) else _from_ast(tree)


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result


def quotient(size: Size, divisor: Size) -> Size | None:
    """`size / divisor` if that is exact whatever the symbols are; else None."""
    if isinstance(size, int) and isinstance(divisor, int):
        return size // divisor if divisor and not size % divisor else None

    def leading(polynomial: Size) -> tuple[Counter[str], int]:
        factors, coefficient = max(_terms(polynomial).items(), key=lambda term: (len(term[0]), term[0]))
        return Counter(factors), coefficient

    needed, multiple = leading(divisor)
    result: Size = 0
    while size != 0:
        factors, coefficient = leading(size)
        if not multiple or coefficient % multiple or needed - factors:
            return None
        term = _from_terms({tuple(sorted((factors - needed).elements())): coefficient // multiple})
        result, size = result + term, size - term * divisor
    return result


def evaluate(size: Size, bindings: Bindings) -> Any:
    return size.evaluate(bindings) if isinstance(size, Expr) else size


def differ(a: Size, b: Size) -> bool:
    """Whether two sizes are known to differ. Symbolic ones are compared again when a shape is planned."""
    return isinstance(a, int) and isinstance(b, int) and a != b


def is_data_dependent(symbol: str) -> bool:
    return not symbol.startswith("s")


def solve(size: Size, actual: Any, bindings: dict[str, Any]) -> None:
    """Binds the one unknown symbol of `size`, if it has the form `a*symbol + known`."""
    if not isinstance(size, Expr) or len(unknown := size.symbols - bindings.keys()) != 1:
        return
    (symbol,) = unknown
    if size.is_symbol:
        bindings[symbol] = actual
    elif coefficient := size.terms.get((symbol,)):
        rest = size - parse_size(symbol) * coefficient
        if not isinstance(rest, Expr) or symbol not in rest.symbols:
            bindings[symbol] = (actual - evaluate(rest, bindings)) // coefficient
