from collections import Counter

import pytest
from random_graphs import T, main_block, random_module
from support import assert_same, observe, parse, run_passes, snippets

from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import MAIN, functions, referenced_functions, returned
from fxdnn.runtime.reference.interpreter import interpret

LAYER = """
%q# = fx.linear(%in, %w#) : !t
%k# = fx.linear(%in, %w#) : !t
%v# = fx.linear(%in, %w#) : !t
%scores# = fx.matmul(%q#, %k#) : !t
%masked# = fx.add(%scores#, %mask) : !t
%weights# = fx.softmax(%masked#, dim = 1) : !t
%mixed# = fx.matmul(%weights#, %v#) : !t
%skip# = fx.add(%mixed#, %in) : !t
%normed# = fx.layer_norm(%skip#, eps = 0.1) : !t
%up# = fx.linear(%normed#, %w#) : !t
%active# = fx.gelu(%up#) : !t
%down# = fx.linear(%active#, %w#) : !t
%sum# = fx.add(%down#, %normed#) : !t
%out# = fx.layer_norm(%sum#, eps = 0.1) : !t
"""
BOTTLENECK = """
%a# = fx.linear(%in, %w#) : !t
%b# = fx.tanh(%a#) : !t
%c# = fx.write(%a#, %b#) : !t
%d# = fx.linear(%c#, %w#) : !t
%e# = fx.add(%d#, %in) : !t
%f# = fx.write(%d#, %e#) : !t
%g# = fx.tanh(%f#) : !t
%out# = fx.write(%f#, %g#) : !t
"""
PAIR = "%a# = fx.linear(%in, %w#) : !t\n%out# = fx.tanh(%a#) : !t"
SINGLE = "%out# = fx.maximum(%in, %w#) : !t"
STUTTER = "%a# = fx.linear(%in, %w#) : !t\n%b# = fx.sin(%a#) : !t\n%c# = fx.sin(%b#) : !t\n%out# = fx.sin(%c#) : !t"

TWO_SUMS = "%a# = fx.add(%w#, %in) : !t\n%b# = fx.sin(%a#) : !t\n%out# = fx.add(%b#, %in) : !t"


def stack(layers, stem="fx.abs(%x)"):
    """A @main that runs the layers in turn. In each, `%in` is the one before and `#` its number."""
    weights = "".join(f', %w{n}: !t {{fx.weight = "w{n}"}}' for n in range(1, len(layers) + 1))
    body = [text.replace("%in", f"%out{n}").replace("#", str(n + 1)) for n, text in enumerate(layers)]
    head = [f"!t = {T}", f"func.func @main(%x: !t{weights}) -> !t {{", "%mask = fx.neg(%x) : !t"]
    return parse("\n".join([*head, f"%out0 = {stem} : !t", *body, f"func.return %out{len(layers)} : !t }}"]))


def deduplicated(module):
    expected = observe(interpret, module)
    run_passes(module, "fx-dedup").verify()
    assert_same(observe(interpret, module), expected)
    return module


def shares(module):
    """The number of calls and of ops for each function that @main calls."""
    calls = Counter(name for op in main_block(module).ops for name in referenced_functions(op))
    return [(count, len(functions(module)[name].body.block.ops) - 1) for name, count in calls.items()]


@pytest.mark.parametrize("layer", [LAYER, BOTTLENECK, PAIR, SINGLE, STUTTER, TWO_SUMS], ids=range(6))
@pytest.mark.parametrize("count", [30, 300])
def test_equal_blocks_are_one_function(layer, count):
    module = deduplicated(stack([layer] * count))
    assert shares(module) == [(count, layer.count(" = fx."))]
    assert len(main_block(module).ops) == count + 3


def test_a_stem_that_looks_like_the_end_of_a_layer_costs_no_call():
    assert shares(deduplicated(stack([LAYER] * 12, stem="fx.layer_norm(%x, eps = 0.1)"))) == [(12, 14)]


FIRST = LAYER.replace("%q# = fx.linear(%in, %w#)", "%q# = fx.matmul(%in, %w#)")
LAST = LAYER.replace("(%sum#, eps = 0.1)", "(%sum#, eps = 0.2)")


@pytest.mark.parametrize(("first", "last"), [(FIRST, LAYER), (LAYER, LAST), (FIRST, LAST)], ids=range(3))
def test_odd_ends_leave_eleven_whole_layers(first, last):
    assert (11, 14) in shares(deduplicated(stack([first, *[LAYER] * 10, last])))


def test_each_stage_has_its_function():
    names = [("tanh", "linear", "add"), ("sin", "matmul", "sub"), ("cos", "mul", "div"), ("erf", "maximum", "minimum")]
    stages = [BOTTLENECK.replace("tanh", f).replace("linear", g).replace("add", h) for f, g, h in names]
    module = stack([stage for stage, count in zip(stages, (2, 3, 5, 2), strict=True) for _ in range(count)])
    assert shares(deduplicated(module)) == [(2, 8), (3, 8), (5, 8), (2, 8)]


def test_the_order_of_ops_in_a_layer_does_not_matter():
    q, k, v, *rest = LAYER.strip().splitlines()
    assert shares(deduplicated(stack([LAYER, "\n".join([v, q, k, *rest])] * 3))) == [(6, 14)]


def test_dedup_and_inlining_keep_the_results_of_random_programs():
    outlined = 0
    for seed in range(30):
        module = random_module(seed)
        expected, ops = observe(interpret, module), Counter(op.name for op in module.walk())
        module = parse(str(deduplicated(module)))
        for name in functions(module).keys() - {MAIN}:
            body = functions(module)[name].body.block
            effects = Effects(body)
            assert not any(map(effects.is_written, body.args)) and all(map(effects.is_local, returned(body)))
            assert not any(op.name == "fx.grad_mode" for op in body.ops)
        outlined += bool(shares(module))
        run_passes(module, "fx-inline").verify()
        assert Counter(op.name for op in module.walk()) == ops
        assert_same(observe(interpret, module), expected)
    assert outlined > 20


def test_the_examples_in_the_manual():
    texts = snippets("docs/ordering-and-dedup.md", "mlir")
    for passes, before, after in zip(("fx-order,fx-inline", "fx-dedup"), texts[::2], texts[1::2], strict=True):
        assert run_passes(parse(before), passes).is_structurally_equivalent(parse(after))
