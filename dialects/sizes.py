"""Sizes that may be symbolic: polynomials over symbols and opaque terms such as `(s0 // 2)`."""

from __future__ import annotations

import ast
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from types import CodeType
from typing import Any

# `s` symbols are read from the arguments. `u` (integer), `zf` and `zuf` (float) depend on tensor contents.
SYMBOL = re.compile(r"\b(?:s|u|zf|zuf)\d+\b")
MAX_EXPONENT = 64
MAX_TERMS = 1024


def _power(base: Any, exponent: Any) -> Any:
    return base**exponent if abs(exponent) <= MAX_EXPONENT else math.pow(base, exponent)


_MATH = "floor ceil trunc sqrt sin cos tan sinh cosh tanh asin acos atan log2 inf nan"
_NAMES: dict[str, Any] = {name: getattr(math, name) for name in _MATH.split()}
_NAMES |= {f.__name__: f for f in (min, max, abs, round, float, int)} | {"pow": _power}
_GLOBALS = {"__builtins__": {}, **_NAMES}
_SYNTAX = (
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.Name, ast.Constant, ast.Load),
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.BitAnd, ast.BitOr, ast.BitXor),
    *(ast.unaryop, ast.boolop, ast.cmpop),
)

Terms = dict[tuple[str, ...], int]
Bindings = Mapping[str, Any]


class Expr:
    """A number known only at run time. Equal polynomials compare equal; constants are plain ints."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.text = " + ".join(map(_term_text, sorted(terms.items(), reverse=True))).replace("+ -", "- ")

    @cached_property
    def symbols(self) -> frozenset[str]:
        return frozenset(SYMBOL.findall(self.text))

    @property
    def is_symbol(self) -> bool:
        return SYMBOL.fullmatch(self.text) is not None

    @cached_property
    def _code(self) -> CodeType:
        # Safe to evaluate: `parse_size` admits nothing but arithmetic.
        return compile(self.text, "<size>", "eval")

    def evaluate(self, bindings: Bindings) -> Any:
        return eval(self._code, _GLOBALS, bindings)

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
    node = _CheckedPowers().visit(node)
    text = ast.unparse(node)
    return Expr({(text if isinstance(node, ast.Name | ast.Call | ast.Constant) else f"({text})",): 1})


@lru_cache(maxsize=4096)
def parse_size(text: str) -> Size:
    """Reads arithmetic in Python's syntax. Raises ValueError on anything else."""
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except SyntaxError as error:
        raise ValueError(f"{text!r} is not an arithmetic expression") from error
    for node in ast.walk(tree):
        if (
            not isinstance(node, _SYNTAX)
            or (isinstance(node, ast.Name) and node.id not in _NAMES and not SYMBOL.fullmatch(node.id))
            or (isinstance(node, ast.Constant) and not isinstance(node.value, int | float))
        ):
            raise ValueError(f"{text!r} is not arithmetic on symbols such as s0")
    return _from_ast(tree)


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
