import random
from itertools import combinations

import pytest
from random_graphs import main_block, random_module
from support import assert_same, context, observe, run_passes

from fxdnn.dialects.effects import Effects, is_return
from fxdnn.dialects.functions import hints
from fxdnn.dialects.support.blocks import is_marker, stamp_phases
from fxdnn.passes.engine.dependencies import reorder
from fxdnn.passes.schedule.order import Order
from fxdnn.passes.schedule.peak_memory import peak_bytes
from fxdnn.runtime.reference.interpreter import interpret

SEEDS = range(15)


def constraints(block):
    """Every pair of ops that must keep its order, worked out pair by pair and not from the analysis's edges."""
    effects = Effects(block)
    writes = {op: set(map(effects.memory, effects.of(op).writes)) for op in block.ops}
    touches = {op: writes[op] | set(map(effects.memory, effects.reads(op))) for op in block.ops}
    return [
        (a, b)
        for a, b in combinations(block.ops, 2)
        if is_marker(a)
        or is_marker(b)
        or is_return(b)
        or any(value.owner is a for value in b.operands)
        or (effects.of(a).ordered and effects.of(b).ordered)
        or writes[a] & touches[b]
        or writes[b] & touches[a]
    ]


def scramble(block, seed):
    """Moves markers, the return and pure ops anywhere. The others' order is all that says what the program is."""
    rng, effects = random.Random(seed), Effects(block)
    stamp_phases(block)
    loose = [op for op in block.ops if effects.is_pure(op) or is_marker(op) or is_return(op)]
    order = [op for op in block.ops if op not in loose]
    for op in loose:
        order.insert(rng.randint(0, len(order)), op)
    reorder(block, order)
    return order


@pytest.mark.parametrize("strategy", ["stable", "memory"])
@pytest.mark.parametrize("seed", SEEDS)
def test_sort_is_valid_and_keeps_results(seed, strategy):
    module = random_module(seed)
    block, expected = main_block(module), observe(interpret, module)
    pairs = constraints(block)
    scramble(block, seed)
    Order(strategy).apply(context(), module)
    module.verify()
    position = {op: index for index, op in enumerate(block.ops)}
    assert all(position[a] < position[b] for a, b in pairs)
    assert_same(observe(interpret, module), expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_sort_is_stable_and_idempotent(seed):
    module = random_module(seed)
    block = main_block(module)
    original, pairs = list(block.ops), constraints(block)
    run_passes(module, "fx-order")
    assert list(block.ops) == original

    remaining = scramble(block, seed)
    needs = {op: set() for op in remaining}
    for a, b in pairs:
        needs[b].add(a)
    expected = {}
    while len(expected) < len(remaining):
        expected[next(op for op in remaining if op not in expected and needs[op] <= expected.keys())] = None
    for _ in range(2):
        Order().apply(context(), module)
        assert list(block.ops) == list(expected)


def test_memory_order_lowers_the_peak_or_changes_nothing():
    lowered = 0
    for seed in SEEDS:
        module = random_module(seed)
        block = main_block(module)
        order, before = list(block.ops), peak_bytes(Effects(block), hints(module))
        run_passes(module, "fx-order{strategy=memory}")
        after = peak_bytes(Effects(block), hints(module))
        assert after < before or list(block.ops) == order
        lowered += after < before
    assert lowered > len(SEEDS) // 3


@pytest.mark.parametrize("seed", range(3))
def test_edges_are_linear_in_the_ops(seed):
    block = main_block(random_module(seed, size=150))
    # Two for the markers around an op, two for each of its reads, and one for its write or draw.
    assert sum(map(len, Effects(block).edges.values())) <= 7 * len(block.ops)
