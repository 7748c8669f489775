"""Rules as PDL text. tests/filecheck/tools/pdl_rules.mlir has what the patterns match."""

import pickle
import runpy
import shlex
from functools import cache
from types import SimpleNamespace

import pytest
import torch
from support import ROOT, assert_same, context, observe, parse, snippets
from xdsl.ir import Dialect
from xdsl.irdl import irdl_op_definition

import fxdnn
from fxdnn.dialects.functions import functions
from fxdnn.extend import FLOAT, TENSOR, Extension, Param, SignatureOp
from fxdnn.runtime.reference.interpreter import interpret
from fxdnn.tools.cli import main as cli
from fxdnn.tools.opt import main as opt
from fxdnn.tools.pipelines import pipeline_from

SQUARE, MEAN = snippets("docs/pdl.md", "mlir")
LIT = ROOT / "tests" / "filecheck" / "tools"


@pytest.fixture
def rules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text):
        (tmp_path / "my_rules.mlir").write_text(text)
        return "my_rules.mlir"

    return write


def rewritten(text, path, **options):
    module = parse(text)
    pipeline_from("extra-rules", fxdnn.Options(rules=path, **options)).apply(module, context())
    return module


def unary(before, after, name="@change", benefit=1):
    return f"""pdl.pattern {name} : benefit({benefit}) {{
      %x = pdl.operand
      %root = pdl.operation "fx.{before}"(%x : !pdl.value)
      pdl.rewrite %root {{
        %new = pdl.operation "fx.{after}"(%x : !pdl.value)
        pdl.replace %root with %new
      }}
    }}
    """


def test_the_manual_runs(rules, capsys):
    rules(SQUARE)
    exec(snippets("docs/pdl.md", "python")[0], {})
    assert "square" in capsys.readouterr().out.partition("Rules applied")[2]
    first, second = map(shlex.split, snippets("docs/pdl.md", "sh")[0].splitlines())
    assert opt.main(first[1:]) == 0
    printed = capsys.readouterr()
    assert "fx.mul(%x, %x)" in printed.out and "square: 1 hit" in printed.err
    assert cli.main(second[1:]) == 0


def test_the_lit_inputs_keep_their_results():
    text = (LIT / "pdl_rules.mlir").read_text()
    before, after = parse(text), rewritten(text, LIT / "Inputs" / "rules.mlir")
    for name in functions(before):
        assert_same(observe(interpret, after, name), observe(interpret, before, name))


@pytest.mark.parametrize("shapes", [None, True])
def test_symbols_stand_for_known_and_dynamic_sizes(rules, shapes):
    x = torch.randn(3, 5)
    compiled = fxdnn.compile(lambda x: x.mean(1), (x,), dynamic_shapes=shapes, rules=rules(MEAN), opt_level=0)
    for given in [x, torch.randn(4, 7)] if shapes else [x]:
        torch.testing.assert_close(compiled(given), given.mean(1))
    assert "mean-of-rows" in str(compiled.explain())


def test_arithmetic_on_known_sizes_gives_a_number(rules):
    text = SINE.replace("f32[4]", "f32[1, 1]").replace("sin(%x)", "mean(%x, dims = [1])")
    assert ", 1.0) :" in str(rewritten(text, rules(MEAN)))


SINE = """func.func @main(%x: !fx.tensor<f32[4]>) -> !fx.tensor<f32[4]> {
  %y = fx.sin(%x) : !fx.tensor<f32[4]> loc("model.py":7:0)
  func.return %y : !fx.tensor<f32[4]>
}"""


def test_the_higher_benefit_wins_and_rules_can_be_disabled(rules):
    path = rules(unary("sin", "cos", "") + unary("sin", "exp", "", benefit=2))
    assert "fx.exp" in str(rewritten(SINE, path))
    assert "fx.cos" in str(rewritten(SINE, path, disable="my-rules-2"))


def test_ops_of_extensions(rules, monkeypatch):
    @irdl_op_definition
    class Cap(SignatureOp):
        name = "lab.cap"
        x = Param(TENSOR)
        limit = Param(FLOAT, 1.0)

    found = SimpleNamespace(extension=Extension(dialects=[Dialect("lab", [Cap])]))
    monkeypatch.setattr("fxdnn.rule_files.installed", lambda: [found])
    assert "lab.cap(%x)" in str(rewritten(SINE, rules(unary("sin", "cos").replace("fx.cos", "lab.cap"))))


def test_a_narrow_float_means_its_decimal(rules):
    path = rules(SQUARE.replace("= 2", "= 2.1 : f32"))
    assert "fx.mul" in str(rewritten(SINE.replace("sin(%x)", "pow(%x, 2.1)"), path))


def test_the_cache_serves_a_file_until_it_is_edited(rules, disk):
    x, compilations = torch.randn(4), []
    for name in ("cos", "cos", "exp"):
        before = fxdnn.cache_info().compilations
        compiled = fxdnn.compile(torch.sin, (x,), rules=[rules(unary("sin", name))], opt_level=0)
        torch.testing.assert_close(compiled(x), getattr(x, name)())
        assert "change" in str(compiled.explain()).partition("Rules applied")[2]
        compilations.append(fxdnn.cache_info().compilations - before)
    assert compilations == [1, 0, 1]


def test_pickles_saved_models_and_torch_compile(rules, tmp_path):
    x, options = torch.randn(4), {"rules": [rules(unary("sin", "cos"))], "opt_level": 0}
    torch.testing.assert_close(torch.compile(lambda x: x.sin(), backend="fxdnn", options=options)(x), x.cos())
    fxdnn.compile(torch.sin, (x,), **options).save("m.fxdnn")
    torch.testing.assert_close(fxdnn.load("m.fxdnn", rules=options["rules"])(x), x.cos())
    pickled = pickle.dumps(fxdnn.Options(**options))
    (tmp_path / "my_rules.mlir").unlink()
    assert "fx.cos" in str(rewritten(SINE, pickle.loads(pickled).rules))


def test_a_saved_model_names_no_file_of_rules(rules, monkeypatch):
    manifest = {"options": {"rules": [rules(SQUARE)]}, "rules": []}
    monkeypatch.setattr("fxdnn.saved.saving.describe_options", lambda options: manifest)
    fxdnn.compile(torch.sin, (torch.ones(4),), opt_level=0).save("m.fxdnn")
    with pytest.raises(fxdnn.FxdnnError, match="may not set the option 'rules'"):
        fxdnn.load("m.fxdnn")


def test_a_file_from_windows_reads_alike(rules, tmp_path):
    (tmp_path / "r.mlir").write_bytes(("// é\n" + unary("sin", "cos")).replace("\n", "\r\n").encode("utf-8-sig"))
    assert "fx.cos" in str(rewritten(SINE, tmp_path / "r.mlir"))


PRODUCT = '"fx.mul"(%x, %x : !pdl.value, !pdl.value)'


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        (SQUARE, "", 1, "expected a pdl.pattern"),
        (SQUARE, "builtin.module {}", 1, "expected a pdl.pattern"),
        (SQUARE, SINE, 1, "expected a pdl.pattern"),
        (SQUARE, SQUARE * 2, 11, "there is a rule 'square' already"),
        ("benefit(1)", "benefit", 1, "Expected '('"),
        ("fx.pow", "fx.pwo", 5, "unknown op 'fx.pwo'; did you mean 'fx.pow'?"),
        ('"fx.pow"', "", 5, "needs the op's name"),
        ('"y"', '"exponent"', 5, "fx.pow has no parameter 'exponent'; it has x, y"),
        ("= 2", "= f32", 4, "a literal is a number"),
        ("= 2", "= #fx.literal<operand(3)>", 5, "there is no operand(3)"),
        ("pdl.type\n", "pdl.type : f32\n", 2, "must be an !fx.tensor"),
        ("pdl.type\n", 'pdl.type : !fx.tensor<f32["2*s0"]>\n', 2, "a number or one symbol"),
        ("fx.mul", "fx.neg", 7, "1 operand(s) too many"),
        ("fx.mul", "fx.clamp", 7, "fx.clamp needs 'high'"),
        ("fx.mul", "fx.write", 7, "no effect"),
        (PRODUCT, '"fx.sum"(%x : !pdl.value) {"dims" = %two}', 7, "'dims' of fx.sum must be a list"),
        (f"{PRODUCT}\n", f"{PRODUCT} -> (%t : !pdl.type)\n    pdl.erase %root\n", 8, "cannot use pdl.erase"),
        ("pdl.replace %root with %product", "", 6, "must replace its root"),
        ("with %product", "with %root", 5, "its own replacement"),
        ("  pdl.rewrite", '  pdl.apply_native_constraint "f"(%x : !pdl.value)\n  pdl.rewrite', 6, "cannot use"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_its_place(rules, old, new, line, message):
    assert old in SQUARE
    with pytest.raises(fxdnn.FxdnnError) as raised:
        fxdnn.Options(rules=[rules(SQUARE.replace(old, new))])
    first, *rest = str(raised.value).splitlines()
    assert first.startswith(f"my_rules.mlir:{line}:") and message in first and len(rest) == 2


def test_other_faults_are_named(rules):
    with pytest.raises(fxdnn.FxdnnError, match=r"cannot read the rules in none\.mlir: No such file"):
        fxdnn.Options(rules="none.mlir")
    with pytest.raises(fxdnn.FxdnnError, match=r":11:5: error: nothing matches the symbol s2"):
        fxdnn.Options(rules=rules(MEAN.replace("1 / s1", "1 / s2")))
    with pytest.raises(fxdnn.FxdnnError, match=r"rule 'change' at model\.py:7 builds an invalid fx\.logical_not"):
        rewritten(SINE, rules(unary("sin", "logical_not")))
    with pytest.raises(fxdnn.FxdnnError, match="never finish: 'change'"):
        rewritten(SINE, rules(unary("sin", "sin")))


EXAMPLE = ROOT / "examples" / "equality_saturation"


def chain(sizes):
    def matrix(rows, columns):
        return f"!fx.tensor<f64[{rows}, {columns}]>"

    count, last = len(sizes) - 1, matrix(sizes[0], sizes[-1])
    arguments = ", ".join(f"%{'m' if n else 'p'}{n}: {matrix(*sizes[n : n + 2])}" for n in range(count))
    lines = [f"%p{n} = fx.matmul(%p{n - 1}, %m{n}) : {matrix(sizes[0], sizes[n + 1])}" for n in range(1, count)]
    return f"func.func @main({arguments}) -> {last} {{ {' '.join(lines)} func.return %p{count - 1} : {last} }}"


@cache
def fewest(sizes):
    cuts = range(1, len(sizes) - 1)
    return min((fewest(sizes[: n + 1]) + fewest(sizes[n:]) + sizes[0] * sizes[n] * sizes[-1] for n in cuts), default=0)


@pytest.mark.parametrize(
    "sizes", [None, (2, 30, 40, 50), (30, 35, 15, 5, 10, 20, 25), (50, 40, 30, 20, 10, 1), (9, 2, 9, 9, 2, 9)], ids=str
)
def test_equality_saturation_finds_the_cheapest_association(sizes):
    example = runpy.run_path(str(EXAMPLE / "associate.py"))
    text = chain(sizes) if sizes else (EXAMPLE / "chain.mlir").read_text()
    example["associate"](module := parse(text), context())
    assert sum(map(example["multiplications"], module.walk())) == (fewest(sizes) if sizes else 32768)
    assert_same(observe(interpret, parse(str(module))), observe(interpret, parse(text)))


def test_equality_saturation_refuses_other_ops():
    with pytest.raises(ValueError, match=r"fx\.sin"):
        runpy.run_path(str(EXAMPLE / "associate.py"))["associate"](parse(SINE), context())
