"""Concats, splits and scatters of very many parts take work in proportion to their number."""

import cProfile
import pstats

import pytest
from support import assert_same, observe, parse, run_passes

from fxdnn.runtime.reference.interpreter import interpret

PASSES = "fx-canonicalize,fx-update-in-place,fx-merge-matmuls,fx-place-concats"
ROW = "!fx.tensor<f32[1, 2]>"


def rows(count):
    return f"!fx.tensor<f32[{count}, 2]>"


def split(source, count):
    return [f"%{source}{i} = fx.slice(%{source}, dim = 0, start = {i}) : {ROW}" for i in range(count)]


def concat(name, prefix, count):
    return f"%{name} = fx.concat([{', '.join(f'%{prefix}{i}' for i in range(count))}], dim = 0) : {rows(count)}"


def split_and_concat_twice(count):
    negated = [f"%n{i} = fx.neg(%x{i}) : {ROW}" for i in range(count)]
    scaled = [f"%m{i} = fx.mul(%c{i}, 1) : {ROW}" for i in range(count)]
    return [*split("x", count), *negated, concat("c", "n", count), *split("c", count), *scaled, concat("y", "m", count)]


def growing_concat(count):
    names = ["x0", *(f"g{i}" for i in range(1, count - 1)), "y"]
    steps = [f"%{names[i]} = fx.concat([%x{i}, %{names[i - 1]}], dim = 0) : {rows(i + 1)}" for i in range(1, count)]
    return [*split("x", count), *steps]


def scatters(count):
    names = [*(f"u{i}" for i in range(count)), "y"]
    call = 'fx.call "aten.slice_scatter.default"'
    steps = [
        f"%{names[i + 1]} = {call}(%u{i}, %x{count - 1 - i}, 0, {i}, {i + 1}) : {rows(count)}" for i in range(count)
    ]
    return [*split("x", count), f"%u0 = fx.neg(%x) : {rows(count)}", *steps]


def program(body, count):
    lines = "\n".join(body(count))
    return parse(f"func.func @main(%x: {rows(count)}) -> {rows(count)} {{\n{lines}\nfunc.return %y : {rows(count)}\n}}")


def calls_made(module):
    with cProfile.Profile() as profile:
        run_passes(module, PASSES)
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("body", [split_and_concat_twice, growing_concat, scatters])
def test_work_grows_with_the_parts(body):
    run_passes(program(body, 4), PASSES)  # imports the passes
    small, large = program(body, 50), program(body, 300)
    expected = observe(interpret, large)
    assert calls_made(large) < 9 * calls_made(small)
    assert_same(observe(interpret, large), expected)
    assert max(len(op.operands) for op in large.walk()) <= 256
