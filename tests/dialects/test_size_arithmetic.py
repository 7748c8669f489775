"""Symbolic arithmetic gives what Python's does, from a traced number to the kernel that reads it."""

import ast
import math
import operator
import random

import pytest
import torch
import torch.nn.functional as F
from eager_oracle import close, through_both
from torch.export import Dim

import fxdnn
from fxdnn.dialects.support.sizes import Expr, evaluate, parse_size, quotient, solve
from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.importer.conversions import slice_start
from fxdnn.frontend.importer.numbers import as_in_python
from fxdnn.frontend.importer.trace import size_of

NAMES = ("s0", "s1", "s2")
PYTHON = {name: getattr(math, name) for name in ("floor", "ceil", "trunc", "sqrt")}
TRACED = PYTHON | {"min": torch.sym_min, "max": torch.sym_max, "float": torch.sym_float, "sqrt": torch.sym_sqrt}
# Each letter is an operand: an Integer, a Real, a Divisor, or a Test.
FORMS = {
    "I": [
        *("I + I", "I - I", "I * I", "-I", "I // D", "I % D", "-I % D", "I + -I % D", "I - I // D"),
        *("min(I, I)", "max(I, I)", "abs(I)", "I ** 2", "floor(R)", "ceil(R)", "trunc(R)", "round(R)"),
    ],
    "R": ["I / D", "R * R", "R + R", "R - R", "-R", "R * I", "R + I", "R / D", "float(I)", "sqrt(abs(I))", "max(R, R)"],
    "T": ["I < I", "I == I", "I >= I", "R <= R", "T & T", "T | T"],
}
ONLY_IN_TEXT = {"I": ["I if T else I", "I & I", "I ^ I", "~I"], "R": ["R % D", "R ** 2"], "T": ["not T", "T or T"]}
LEAVES = {
    "I": [*NAMES, *NAMES, "1", "2", "3", "7", "-1", "-4"],
    "R": ["0.1", "-0.3", "1.5", "1e-05", "s0 * 0.1", "s1 / 3"],
    "D": ["2", "3", "4", "8", "-2", "-3", "s0", "s1", "-s2", "s1 + 1"],
    "T": ["s0 < s1", "s2 % 2 == 0"],
}


def expression(rng, kind, depth, more=None):
    if depth == 0 or kind == "D" or rng.random() < 0.1:
        return rng.choice(LEAVES[kind])
    form = rng.choice(FORMS[kind] + (more[kind] if more else []))
    return "".join(f"({expression(rng, c, depth - 1, more)})" if c in LEAVES else c for c in form)


def points(rng, count=6, low=2):
    return [{name: rng.randint(low, 40) for name in NAMES} for _ in range(count)]


def python(text, values):
    return eval(text, dict(PYTHON), values)


def assert_computes(size, text, at):
    for values in at:
        got, expected = evaluate(size, values), python(text, values)
        assert got == expected and isinstance(got, float) == isinstance(expected, float), (text, size, values)


@pytest.mark.parametrize("kind", "IRT")
def test_text_means_what_it_does_in_python(kind):
    rng = random.Random(kind)
    for _ in range(300):
        text = expression(rng, kind, rng.randint(1, 4), ONLY_IN_TEXT)
        size = parse_size(text)
        assert_computes(size, text, points(rng, low=1))
        assert parse_size(str(size)) == size
        assert not isinstance(size, Expr) or size.is_integer == (kind != "R")


def test_algebra_on_sizes_is_algebra_on_their_values():
    rng = random.Random(0)
    for _ in range(200):
        texts, at = [expression(rng, "I", rng.randint(0, 3), ONLY_IN_TEXT) for _ in "abc"], points(rng)
        a, b, c = map(parse_size, texts)
        result = (a - b) * c - 3 * a + (2 - b)
        assert_computes(result, "(({0}) - ({1})) * ({2}) - 3 * ({0}) + (2 - ({1}))".format(*texts), at)
        assert parse_size(str(result)) == result
        assert b == 0 or quotient(a * b, b) == a
        if (exact := quotient(a * c + b, c)) is not None:
            assert_computes(exact * c, "({0}) * ({2}) + ({1})".format(*texts), at)
        for values in at:
            index, length = evaluate(a, values), abs(evaluate(b, values))
            start = slice_start(a, parse_size(f"abs({b})"))
            assert evaluate(start, values) == slice(index, None).indices(length)[0]


def test_a_symbol_is_solved_for_rightly_or_not_at_all():
    rng, solved = random.Random(0), 0
    for _ in range(300):
        text = f"{rng.choice((1, 2, -1, -3))} * s0 + ({expression(rng, rng.choice('IIR'), rng.randint(0, 2))})"
        (values,) = points(rng, 1)
        known = {name: values[name] for name in NAMES[1:]}
        solve(parse_size(text), python(text, values), known)
        assert known.items() <= values.items(), text
        solved += "s0" in known
    assert solved > 50


class AsRecorded(ast.NodeTransformer):
    """Sends each operator the way that the recorder sends a graph's node."""

    def visit_BinOp(self, node):
        names = {"Mult": "mul", "Div": "truediv", "BitAnd": "and_", "BitOr": "or_"}
        name, node = type(node.op).__name__, self.generic_visit(node)
        operands = ", ".join(map(ast.unparse, (node.left, node.right)))
        return ast.parse(f"as_in_python(operator.{names.get(name, name.lower())}, [{operands}])").body[0].value


def traced(text, example):
    """The size that the IR holds for the text, the conditions that tracing it found, and its symbols' names."""
    mode = internals.new_fake_mode()
    symbols = {name: internals.new_symbol(mode, name, hint) for name, hint in example.items()}
    source = ast.unparse(AsRecorded().visit(ast.parse(text)))
    size = size_of(eval(source, TRACED | {"as_in_python": as_in_python, "operator": operator}, symbols))
    return size, list(map(parse_size, internals.shape_guards(mode))), {str(s): name for name, s in symbols.items()}


@pytest.mark.parametrize("kind", "IRT")
def test_a_traced_number_means_what_it_does_in_python(kind):
    rng = random.Random(kind)
    for _ in range(150):
        text, at = expression(rng, kind, rng.randint(1, 3)), points(rng)
        size, guards, names = traced(text, at[0])
        for values in at:
            bindings = {symbol: values[name] for symbol, name in names.items()}
            if values is at[0] or all(evaluate(guard, bindings) for guard in guards):
                assert evaluate(size, bindings) == python(text, values), (text, size, values)


def test_kernels_and_results_compute_with_sizes_as_python_does():
    rng = random.Random(0)
    texts = [expression(rng, kind, 2) for kind in "IIR" * 5] + ["(s0 + -s0 % 4) // 4", "(s2 + 7) % -3"]
    texts += ["trunc(s0 * 0.1 * 3 * 10)", "trunc((s1 * 0.1 + 0.7) * 10)"]
    source = "lambda s0, s1, s2: [" + ", ".join(texts) + "]"
    compute = eval(source, dict(TRACED))

    def function(x, counts):
        numbers = compute(*x.shape)
        return numbers, [(x * 2 + n).relu() for n in numbers], [(counts + n) * 2 for n in numbers], counts < numbers[0]

    def check(compile):
        counts = torch.arange(-8, 9)
        compiled = compile(function, torch.randn(5, 6, 7), counts)
        for shape in (5, 6, 7), (10, 3, 2), (3, 9, 13), (7, 2, 4):
            x = torch.randn(shape)
            got, expected = compiled(x, counts), function(x, counts)
            assert got[0] == expected[0]
            torch.testing.assert_close(got[1:], expected[1:])
        assert "kernel.launch" in str(fxdnn.last_executed_graph())

    through_both(check, (dict.fromkeys(range(3), Dim.AUTO), None))


def test_padding_to_whole_windows_loses_the_last():
    def windows(x):
        return F.pad(x, (0, -x.shape[1] % 4)).unflatten(1, (-1, 4)).mean(-1)

    def check(compile):
        compiled = compile(windows, torch.randn(3, 10))
        for x in map(torch.randn, ((3, 10), (2, 3), (5, 17), (2, 8))):
            close(compiled(x), windows(x))

    through_both(check, ({0: Dim.AUTO, 1: Dim.AUTO},))
