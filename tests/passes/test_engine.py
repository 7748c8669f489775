"""The matching engine, on small rules written for the purpose."""

import pytest
from random_graphs import T, main_block, random_module
from support import assert_same, context, observe, parse, run_script
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.utils.exceptions import PassFailedException

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.errors import describe_location
from fxdnn.passes.engine.dependencies import DependencyGraph
from fxdnn.passes.engine.driver import RulePass, apply_rules
from fxdnn.passes.engine.patterns import X, Y, Z, number_named, ops, tensor_named
from fxdnn.passes.engine.rounds import Round
from fxdnn.passes.engine.rules import Decline, RuleLog, recording, rule
from fxdnn.runtime.reference.interpreter import interpret

STRATEGIES = ["largest", "first", "benefit"]


def program(*lines, returns="%out"):
    body = [line if " : " in line or not line.startswith("%") else f"{line} : !t" for line in lines]
    types = ", ".join(["!t"] * len(returns.split(",")))
    head = [f"!t = {T}", f"func.func @main(%x: !t, %y: !t) -> ({types}) {{"]
    return parse("\n".join([*head, *body, f"func.return {returns} : {types} }}"]))


def rewrite(module, *rules, strategy="largest"):
    """Applies the rules, checks that the results are the same, and returns the log."""
    expected = observe(interpret, module)
    with recording(RuleLog()) as log:
        apply_rules(main_block(module), rules, strategy)
    module.verify()
    assert_same(observe(interpret, module), expected)
    return log


def names(module):
    return [op.name.removeprefix("fx.") for op in main_block(module).ops][:-1]


def reasons(log):
    return [reason for _, reason, _ in log.declines]


def group(match):
    """Any match as one op. Sorting by position is slow, but these blocks are small."""
    members = sorted(match.ops, key=match.ops[0].parent.get_operation_index)
    return fx.fused("loop", members, match.exits)


def grouping(name, *exits, **options):
    def builder(match):
        return group(match)

    builder.__name__ = name
    return rule(*exits, **options)(builder)


@rule(ops.mul(X, ops.sigmoid(X)))
def silu(x):
    return fx.pointwise("silu", x)


@rule(ops.mul(X, ops.sigmoid(X).shared()))
def shared_silu(x):
    return fx.pointwise("silu", x)


@rule(ops.linear(X, Y, None), ops.linear(X, Z, None))
def merge_linears(x, y, z):
    both = fx.linear(x, fx.concat([y, z], 0))
    return fx.narrow(both, 1, 0, 4), fx.narrow(both, 1, 4, 4)


@pytest.mark.parametrize(
    ("strategy", "winner"), [("first", "early"), ("largest", "long"), ("benefit", "valuable")], ids=STRATEGIES
)
def test_each_strategy_picks_what_it_says(strategy, winner):
    module = program("%a = fx.sin(%x)", "%b = fx.cos(%a)", "%c = fx.tanh(%b)", "%out = fx.exp(%c)")
    rules = [
        grouping("valuable", ops.tanh(ops.cos(X)), benefit=lambda x: 10),
        grouping("long", ops.exp(ops.tanh(ops.cos(X)))),
        grouping("early", ops.cos(ops.sin(X))),
    ]
    assert rewrite(module, *rules, strategy=strategy).hits == {winner: 1}


UNARY = ops.sin(X) | ops.cos(X) | ops.neg(X) | ops.tanh(X)
OVERLAPPING = [
    grouping("after-unary", ops.add(UNARY) | ops.sub(UNARY) | ops.maximum(UNARY) | ops.mul(UNARY), benefit=1),
    grouping("after-binary", ops.sub(ops.add()) | ops.add(ops.sub()) | ops.maximum(ops.sub()), benefit=5),
    grouping("siblings", ops.add(X) | ops.sub(X), UNARY | ops.maximum(X), benefit=3),
    grouping("three", ops.add(X), ops.sub(X), UNARY),
]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_no_strategy_applies_overlapping_matches(strategy):
    contested = 0
    for seed in range(12):
        module = random_module(seed)
        expected = observe(interpret, module)
        block = main_block(module)
        sweep = Round(Effects(block), OVERLAPPING, strategy, RuleLog())
        offered = [op for _, match in sweep.collect(block.ops) for op in match.ops]
        replaced = [op for winner in sweep.run(block.ops, PatternRewriter(block.last_op)) for op in winner.match.ops]
        assert len(replaced) == len(set(replaced))
        contested += bool(replaced) and len(offered) > len(set(offered))
        module.verify()
        assert_same(observe(interpret, module), expected)
    assert contested >= 6


@pytest.mark.parametrize("product", ["fx.mul(%x, %s)", "fx.mul(%s, %x)"])
def test_commutative_operands_match_either_way(product):
    module = program("%s = fx.sigmoid(%x)", f"%out = {product}")
    rewrite(module, silu)
    assert names(module) == ["silu"]


def test_other_operands_match_one_way():
    module = program("%s = fx.sin(%x)", "%out = fx.sub(%s, %x)")
    assert not rewrite(module, grouping("difference", ops.sub(X, ops.sin(X)))).hits


def test_a_name_used_twice_matches_one_value():
    assert not rewrite(program("%s = fx.sigmoid(%y)", "%out = fx.mul(%x, %s)"), silu).hits


def test_several_exits_and_a_user_between_them():
    module = program(
        "%a = fx.linear(%x, %x)", "%early = fx.sin(%a)", "%out = fx.linear(%x, %y)", returns="%early, %out"
    )
    assert rewrite(module, merge_linears).hits == {"merge-linears": 1}
    assert names(module).count("linear") == 1 and names(module)[-1] == "sin"


def test_an_inner_value_with_other_users_needs_shared():
    module = program("%s = fx.sigmoid(%x)", "%out = fx.mul(%x, %s)", returns="%out, %s")
    assert reasons(rewrite(module, silu)) == ["the result of fx.sigmoid is also used elsewhere"]
    rewrite(module, shared_silu)
    assert names(module) == ["sigmoid", "silu"]


def test_a_shared_op_without_other_users_goes():
    module = program("%s = fx.sigmoid(%x)", "%out = fx.mul(%x, %s)")
    rewrite(module, shared_silu)
    assert names(module) == ["silu"]


BETWEEN = "an op or effect outside the match must come between its ops"


def test_a_cycle_is_declined():
    module = program("%a = fx.linear(%x, %y)", "%w = fx.sin(%a)", "%out = fx.linear(%x, %w)")
    assert reasons(rewrite(module, merge_linears)) == [BETWEEN]


@pytest.mark.parametrize(
    ("between", "chosen", "reason"),
    [
        ("%w = fx.write(%x, %y)", silu, BETWEEN),
        ("fx.grad_mode(false)", silu, "an autocast or grad-mode switch lies inside the match"),
        ("%w = fx.write(%x, %s)", shared_silu, "an op that must stay reads memory that is written"),
        ("%w = fx.write(%s, %y)", shared_silu, "the result of an op that must stay is written later"),
    ],
    ids=range(4),
)
def test_an_effect_inside_is_declined(between, chosen, reason):
    log = rewrite(program("%s = fx.sigmoid(%x)", between, "%out = fx.mul(%x, %s)"), chosen)
    assert not log.hits and reasons(log) == [reason]


def test_of_two_matches_that_are_cyclic_together_one_applies():
    module = program(
        "%a = fx.linear(%x, %x)",
        "%b = fx.linear(%y, %y)",
        "%c = fx.linear(%x, %b)",
        "%out = fx.linear(%y, %a)",
        returns="%c, %out",
    )
    log = rewrite(module, merge_linears)
    assert log.hits == {"merge-linears": 1} and reasons(log) == [BETWEEN]


def test_merged_groups_stand_together_in_a_valid_order():
    module = program("%a = fx.sin(%x)", "%b = fx.cos(%a)", "%c = fx.tanh(%y)", "%d = fx.exp(%y)", "%out = fx.neg(%b)")
    a, b, c, d, out, _ = main_block(module).ops
    graph = DependencyGraph(Effects(main_block(module)))
    assert not graph.merge([a, out]) and graph.merge([a, d]) and graph.merge([b, c])
    graph.commit()
    assert names(module) == ["sin", "exp", "cos", "tanh", "neg"]


def test_a_returned_result_does_not_become_an_alias():
    @rule(ops.neg(ops.neg(X)))
    def double_negation(x):
        return x

    module = program("%a = fx.neg(%x)", "%out = fx.neg(%a)")
    rewrite(module, double_negation)
    assert names(module) == ["copy"]


def test_rules_that_undo_each_other_are_named():
    @rule(ops.silu(X))
    def spell_out(x):
        return fx.pointwise("mul", x, fx.pointwise("sigmoid", x))

    module = program("%a = fx.sin(%x)", "%out = fx.silu(%a)")
    with pytest.raises(PassFailedException, match=r"undoing each other.*: 'silu', 'spell-out'$"):
        apply_rules(main_block(module), [silu, spell_out, grouping("innocent", ops.sin(X))])


def test_a_replacement_of_another_type_names_the_rule():
    @rule(ops.sin(X))
    def careless(x):
        return fx.cast(x, "f64")

    with pytest.raises(PassFailedException, match="rule 'careless' replaces"):
        apply_rules(main_block(program("%out = fx.sin(%x)")), [careless])


def test_a_pass_without_a_match_touches_nothing_and_says_so():
    @rule(ops.mul(X, number_named("factor")))
    def hesitant(x, factor):
        fx.pointwise("add", x, x)
        return Decline(f"{factor} is odd")

    class Idle(RulePass):
        name = "idle"
        RULES = (silu, hesitant)

    module = program("%dead = fx.cos(%x)", '%out = fx.mul(%x, 3) : !t loc("model.py":7:0)')
    block = main_block(module)
    text, before = str(module), list(block.ops)
    with recording(RuleLog()) as log:
        Idle().apply(context(), module)
    assert str(module) == text and list(block.ops) == before
    assert {use.operation for use in block.args[0].uses} == set(before[:2])
    assert str(log) == "hesitant declined at model.py:7: 3 is odd\nidle: no match"


def test_guards_and_hits_are_recorded_and_locations_survive():
    @rule(ops.mul(X, ops.sigmoid(X)), guard=lambda x: x.name_hint != "y" or Decline("not for y"))
    def choosy(x):
        return fx.pointwise("div", x, fx.pointwise("add", fx.pointwise("exp", fx.pointwise("neg", x)), 1))

    module = program(
        "%s = fx.sigmoid(%x)",
        '%a = fx.mul(%x, %s) : !t loc("model.py":1:0)',
        "%t = fx.sigmoid(%a)",
        '%b = fx.mul(%a, %t) : !t loc("model.py":2:0)',
        "%u = fx.sigmoid(%y)",
        "%out = fx.mul(%y, %u)",
        returns="%b, %out",
    )
    log = rewrite(module, choosy)
    assert log.hits == {"choosy": 2} and reasons(log) == ["not for y"]
    places = [describe_location(op.location) for op in main_block(module).ops]
    assert places[:8] == ["model.py:1"] * 4 + ["model.py:2"] * 4


def test_malformed_patterns_are_refused():
    with pytest.raises(AttributeError, match="did you mean 'sigmoid'"):
        ops.sigmod(X)
    with pytest.raises(TypeError, match="no parameter 'wieght'; did you mean 'weight'"):
        ops.linear(wieght=X)
    with pytest.raises(ValueError, match="share a capture"):
        rule(ops.sin(X), ops.cos(tensor_named("other")))


SCRIPT = """
from test_engine import *
from support import run_passes
for seed, strategy in enumerate(STRATEGIES * 2):
    module = random_module(seed)
    apply_rules(main_block(module), OVERLAPPING, strategy)
    print(run_passes(module, "fx-cse,fx-hoist,fx-order{strategy=memory},fx-dedup"))
"""


def test_results_do_not_depend_on_hash_order():
    def output(seed):
        return run_script(SCRIPT, PYTHONHASHSEED=seed)

    first = output("1")
    assert b"fx.fused" in first and b"@block0" in first and output("2") == first
