"""Our rules under xDSL's walker, xDSL's passes on our ops, and xDSL's patterns under our driver."""

import cProfile
import pickle
import pstats
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from random_graphs import T, main_block, random_module
from support import UNIVERSE, assert_same, context, observe, parse, run_passes
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriterListener,
    PatternRewriteWalker,
    RewritePattern,
)

import fxdnn
from fxdnn.dialects.functions import functions
from fxdnn.dialects.support.errors import FxdnnError, describe_location
from fxdnn.extend import Extension, RulePass, X, fx, ops, rule
from fxdnn.passes.fuse.loops import FuseLoops
from fxdnn.passes.schedule.dedup import MergeEqualFunctions, OutlineRepeats
from fxdnn.passes.schedule.order import OrderBody
from fxdnn.pipeline import run_pipeline
from fxdnn.programs import program_of
from fxdnn.runtime.reference.interpreter import interpret

LIT = Path(__file__).parents[1] / "filecheck" / "passes"


def program(*lines):
    body = [line if " : " in line else f"{line} : !t" for line in lines]
    return parse("\n".join([f"!t = {T}", "func.func @main(%x: !t) -> !t {", *body, "func.return %out : !t }"]))


def names(module):
    return [op.name.removeprefix("fx.") for op in main_block(module).ops][:-1]


def walk(module, *patterns, **settings):
    changed = PatternRewriteWalker(GreedyRewritePatternApplier(list(patterns)), **settings).rewrite_module(module)
    module.verify()
    return changed


@rule(ops.mul(X, ops.sigmoid(X)))
def silu(x):
    return fx.pointwise("silu", x)


@dataclass
class SineToCosine(RewritePattern):
    """Wrong on purpose, so that results show whether it ran."""

    def match_and_rewrite(self, op, rewriter):
        if op.name == "fx.sin":
            rewriter.replace(op, fx.pointwise("cos", op.x).owner)


def test_a_rule_tells_listeners_and_keeps_the_location():
    module, heard = program("%s = fx.sigmoid(%x)", '%out = fx.mul(%x, %s) : !t loc("model.py":7:0)'), []
    kinds = ("insertion", "replacement", "modification", "removal")
    handlers = {f"operation_{k}_handler": [lambda op, *_, k=k: heard.append(f"{k} {op.name}")] for k in kinds}
    assert walk(module, silu, listener=PatternRewriterListener(**handlers))
    expected = "insertion fx.silu, replacement fx.mul, modification func.return, removal fx.mul, removal fx.sigmoid"
    assert ", ".join(heard) == expected
    assert describe_location(main_block(module).first_op.location) == "model.py:7"


def test_a_rule_under_a_walker_crosses_no_write():
    module = program("%s = fx.sigmoid(%x)", "%n = fx.neg(%x)", "%w = fx.write(%x, %n)", "%out = fx.mul(%x, %s)")
    assert not walk(module, silu)


@pytest.mark.parametrize(
    "name",
    ["canonicalize", "fuse-tails", "fuse-loops", "recognize", "recognize-attention", "merge-matmuls", "move-views"],
)
def test_built_in_rules_work_under_a_walker(name):
    original = parse((LIT / f"{name.replace('-', '_')}.mlir").read_text().split("// -----")[0])
    module = original.clone()
    assert walk(module, *UNIVERSE.all_passes[f"fx-{name}"]()().rules(module))
    for function in (name for name, f in functions(original).items() if f.sym_visibility is None):
        assert_same(observe(interpret, module, function), observe(interpret, original, function))


def test_xdsls_passes_and_walker_keep_the_results_of_random_programs():
    changed = dict.fromkeys(["cse", "dce", "canonicalize", "rules", "pass", "order", "dedup"], 0)
    for seed in range(16):
        original = random_module(seed)
        expected, size = observe(interpret, original), len(main_block(original).ops)
        patterns = {
            "rules": FuseLoops().rules(original),
            "pass": [FuseLoops().pattern(original)],
            "order": [OrderBody("memory")],
            "dedup": [OutlineRepeats(), MergeEqualFunctions()],
        }
        for name in changed:
            module = original.clone()
            if name in patterns:
                changed[name] += PatternRewriteWalker(
                    GreedyRewritePatternApplier(patterns[name], dce_enabled=False)
                ).rewrite_module(module)
                run_passes(module, "cse,canonicalize").verify()
            else:
                changed[name] += len(main_block(run_passes(module, name)).ops) < size
            assert_same(observe(interpret, module), expected)
    assert min(changed.values()) >= 4, changed


def test_a_second_cse_sees_a_write_added_since_the_first():
    module = run_passes(program("%a = fx.exp(%x)", "%b = fx.sin(%x)", "%out = fx.sub(%a, %b)"), "cse")
    first, second, last, _ = main_block(module).ops
    again = first.clone()
    first.parent.insert_ops_before([fx.WriteOp(first.x, second.result, type=first.type), again], last)
    last.operands[1] = again.result
    assert names(run_passes(module, "cse")).count("exp") == 2


@pytest.mark.parametrize("spec", ["cse", "dce", "canonicalize"])
def test_xdsls_passes_take_linear_work(spec):
    def calls(count):
        lines = [f"%unused{i} = fx.mul(%x, {i}.5)" for i in range(count)]
        for chain in "abd":
            lines.append(f"%{chain}0 = fx.exp(%x)")
            for i in range(count):
                lines += [f"%m{chain}{i} = fx.mul(%{chain}{i}, 1)", f"%{chain}{i + 1} = fx.add(%m{chain}{i}, %x)"]
        module = program(*lines, f"%out = fx.sub(%a{count}, %b{count})")
        with cProfile.Profile() as profile:
            run_passes(module, spec)
        assert len(names(module)) <= 4 * count + 3
        return pstats.Stats(profile).total_calls

    calls(2)  # imports the pass
    assert calls(60) < 4.5 * calls(15)


def test_a_plain_pattern_runs_beside_rules_and_gets_locations():
    class Mixed(RulePass):
        name = "mixed"
        RULES = (SineToCosine(), silu)

    module = program('%a = fx.sin(%x) : !t loc("model.py":3:0)', "%s = fx.sigmoid(%a)", "%out = fx.mul(%a, %s)")
    Mixed().apply(context(), module)
    assert names(module) == ["cos", "silu"]
    assert describe_location(main_block(module).first_op.location) == "model.py:3"
    assert Extension(rules=Mixed.RULES).rules == Mixed.RULES


def test_a_plain_pattern_is_counted_disabled_pickled_and_saved(tmp_path):
    x, rules = torch.randn(4), [SineToCosine(), silu]
    compiled = fxdnn.compile(torch.sin, (x,), rules=rules)
    assert compiled.explain().hits["sine-to-cosine"] == 1
    compiled.save(path := tmp_path / "model.fxdnn")
    with pytest.raises(FxdnnError, match="the rules sine-to-cosine, silu;"):
        fxdnn.load(path)
    dynamo = torch.compile(lambda x: x.sin(), backend="fxdnn", options={"rules": rules})
    for each in (compiled, pickle.loads(pickle.dumps(compiled)), fxdnn.load(path, rules=rules), dynamo):
        torch.testing.assert_close(each(x), x.cos())
    torch.testing.assert_close(fxdnn.load(path, rules=rules, disable="sine-to-cosine")(x), x.sin())


@pytest.mark.parametrize(
    ("rewrite", "message"),
    [
        (lambda op, rewriter: 1 / 0, "'mine' at model.py:7 raised ZeroDivisionError"),
        (lambda op, rewriter: rewriter.replace(op, op.changed()), "never finish: 'mine'"),
        (lambda op, rewriter: rewriter.replace(op, fx.SumOp(op.x, dims=[3], type=op.type)), "'mine' left invalid IR"),
    ],
)
def test_a_faulty_plain_pattern_is_named(rewrite, message):
    class Faulty(RewritePattern):
        name = "mine"

        def match_and_rewrite(self, op, rewriter):
            if op.name == "fx.sin":
                rewrite(op, rewriter)

    with pytest.raises(FxdnnError, match=f"pass 'extra-rules' failed: .*{message}"):
        run_pipeline(program('%out = fx.sin(%x) : !t loc("model.py":7:0)'), fxdnn.Options(rules=Faulty()))


def test_the_manuals_pattern_works():
    manual, found = (Path(__file__).parents[2] / "docs" / "extension-api.md").read_text(), {}
    (example,) = re.findall(r"```python\n(.*?)```", manual, re.S)
    exec(example, found)
    module = program("%out = fx.pow(%x, 2)")
    assert walk(module, found["SquareByProduct"]()) and names(module) == ["mul"]


@pytest.mark.parametrize("stage", ["fx-dce", "kernel-to-loops", "kernel-to-llvm"])
def test_xdsls_passes_keep_the_results_of_lowered_programs(stage):
    module = random_module(3, size=6)
    expected = observe(interpret, module)
    run_pipeline(module, fxdnn.Options(disable="fx-cse"))
    module = parse(str(run_passes(module, f"{stage},canonicalize,cse,dce")))
    assert any(op.name == "kernel.launch" for op in module.walk())
    assert_same(observe(lambda module, *args, function: program_of(module, function)(args), module), expected)
