"""The structural passes keep the results of random programs."""

import pytest
from random_graphs import random_module
from support import assert_same, observe, parse, run_passes

from fxdnn.runtime.reference.interpreter import interpret

PIPELINES = ["fx-cse", "fx-forward-writes", "fx-hoist", "fx-forward-writes,fx-cse,fx-hoist,fx-dedup,fx-cse,fx-dce"]


@pytest.mark.parametrize("seed", range(20))
def test_passes_keep_results(seed):
    original = random_module(seed)
    expected = observe(interpret, original)
    for pipeline in PIPELINES:
        module = run_passes(original.clone(), pipeline)
        module.verify()
        assert_same(observe(interpret, module), expected)


@pytest.mark.parametrize("seed", range(10))
def test_hoisting_is_idempotent(seed):
    once = run_passes(random_module(seed), "fx-hoist")
    assert run_passes(once.clone(), "fx-hoist").is_structurally_equivalent(once)


def test_a_long_chain_of_updates_leaves_no_write_and_no_copy():
    steps = [f"%t{i} = fx.sin(%v{i}) : !t\n%v{i + 1} = fx.write(%v{i}, %t{i}) : !t" for i in range(1500)]
    lines = ["!t = !fx.tensor<f32[2]>", "func.func @main(%x: !t) -> !t {", "%v0 = fx.exp(%x) : !t", *steps]
    module = run_passes(parse("\n".join([*lines, "func.return %v1500 : !t }"])), "fx-forward-writes")
    assert {op.name for op in module.walk() if op.name.startswith("fx.")} == {"fx.exp", "fx.sin"}
