"""IREE and `mlir-opt` take what fxdnn writes. `make test-mlir` installs them, and runs these tests."""

import runpy
import subprocess

import pytest
import torch
from architectures import build, tensors_of
from kernel_support import source
from linalg_programs import PROGRAMS, Function, converted, imported
from support import ROOT, TOLERANCE, parse, run_passes, seeded_arguments, snippets
from torch.utils import _pytree as pytree
from xdsl.rewriter import Rewriter

from fxdnn.dialects.functions import functions
from fxdnn.extend import pointwise_op, vmath
from fxdnn.runtime.reference.interpreter import interpret
from fxdnn.support.text import module_text
from fxdnn.tools.opt import main as opt

pytestmark = pytest.mark.mlir
ISAS = ["avx2", "avx512_vnni", "neon_i8mm"]
LIT = ROOT / "tests" / "filecheck"


def mlir_opt(text, *flags):
    done = subprocess.run(["mlir-opt", *flags], input=text, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr[:2000]
    return done.stdout


def on_iree(text):
    """Compiles the text. Returns what calls one of its functions, on tensors and numbers."""
    import iree.compiler
    import iree.runtime

    mlir_opt(text)
    code = iree.compiler.compile_str(text, target_backends=["llvm-cpu"], extra_args=["--iree-llvmcpu-target-cpu=host"])
    module = iree.runtime.load_vm_flatbuffer(code, driver="local-sync")

    def call(*args, function="main"):
        results = module[function](*(x.detach().contiguous().numpy() if torch.is_tensor(x) else x for x in args))
        return [torch.tensor(x.to_host()) if hasattr(x, "to_host") else x for x in pytree.tree_leaves(results)]

    return call


def assert_close(actual, expected, tolerance=None):
    for number, (got, want) in enumerate(zip(actual, expected, strict=True)):
        want = torch.as_tensor(want)
        got = torch.as_tensor(got).view(torch.uint8) if want.dtype == torch.uint8 else torch.as_tensor(got)
        allowed = tolerance or TOLERANCE.get(want.dtype, 0)
        torch.testing.assert_close(
            got, want, rtol=allowed, atol=allowed, equal_nan=True, msg=lambda text, n=number: f"result {n}: {text}"
        )


def assert_matches_eager(model, calls, *, optimized=False, tolerance=None):
    module, weights = imported(model, calls)
    run = on_iree(converted(module, optimized=optimized))
    for args in calls:
        with torch.no_grad():
            assert_close(run(*weights, *args), tensors_of(model(*args)), tolerance)


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_match_eager(name):
    assert_matches_eager(*PROGRAMS[name](), tolerance=TOLERANCE[torch.float16] if name == "halves" else None)


@pytest.mark.parametrize("name", ["writes", "lstm", "gru"])
def test_optimized_programs_match_eager(name):
    assert_matches_eager(*PROGRAMS[name](), optimized=True)


def test_locations_reach_mlir_opt():
    module = run_passes(imported(*PROGRAMS["control_flow"]())[0], "fx-to-linalg")
    assert "linalg_programs.py" in mlir_opt(module_text(module, locations=True), "--mlir-print-debuginfo")


def test_the_lit_inputs_match_the_interpreter():
    for text in (LIT / "lowering" / "to_linalg.mlir").read_text().split("// -----"):
        module, run = parse(text), on_iree(converted(parse(text)))
        for name in (name for name, function in functions(module).items() if function.sym_visibility is None):
            args = seeded_arguments(module, name)
            assert_close(run(*args, function=name), interpret(module, *args, function=name))


def test_a_pointwise_op_of_another_package_needs_no_conversion():
    bump = pointwise_op("lab.bump", lambda x: vmath.exp(x) * vmath.sin(x), reference=lambda _, x: x.exp() * x.sin())
    module = source({"x": "f32[5]"}, "out = neg(%x) : f32[5]")
    old = next(op for op in module.walk() if op.name == "fx.neg")
    Rewriter.replace_op(old, bump(old.x, type=old.type))
    x = torch.tensor([0.5, -3.0, 8.0, -100.0, torch.nan])
    text = converted(module)
    assert "math.exp" in text
    assert_close(on_iree(text)(x), [x.exp() * x.sin()])


def test_an_index_out_of_range_gives_nan():
    table, at = torch.randn(3, 2), torch.tensor([1, 3, -1, 2**40])
    module, _ = imported(Function(torch.embedding), [(table, at % 3)])
    (rows,) = on_iree(converted(module))(table, at)
    assert rows[0].equal(table[1]) and rows[1:].isnan().all()


@pytest.mark.parametrize("optimized", [False, True])
@pytest.mark.parametrize("name", ["resnet", "bert", "gpt2"])
def test_small_architectures_match_eager_at_any_size(name, optimized):
    model, inputs = build(name)
    model.config.use_cache = False
    keywords = inputs()
    first = tuple(keywords.values())
    second = tuple(torch.cat([x, x[:1]])[:, :11] if x.ndim == 2 else torch.cat([x, x[:1]]) for x in first)
    wrapper = Function(lambda *args: model(**dict(zip(keywords, args, strict=True))).logits)
    wrapper.model = model
    assert_matches_eager(wrapper, [first, tuple(x.contiguous() for x in second)], optimized=optimized)


@pytest.mark.parametrize("name", ["resnet50", "bert", "gpt2"])
def test_pretrained_models_match_eager(name):
    load = runpy.run_path(str(ROOT / "benchmarks" / "zoo.py"))["load"]
    model, x = load(name, 2)
    assert_matches_eager(model, [(x,), (torch.cat([x, x[:1]]) if x.ndim > 2 else torch.cat([x, x[:1]])[:, :50],)])


def test_the_manual_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export, run = snippets("docs/mlir.md", "python")
    exec(export, scope := {})
    for commands in snippets("docs/mlir.md", "sh"):
        subprocess.run(["bash", "-eo", "pipefail", "-c", commands], check=True)
    exec(run, scope)
    assert "linalg.matmul" in (tmp_path / "named.mlir").read_text()


def assert_takes_the_llvm_stage(module, isa):
    run_passes(module, f"kernel-to-llvm{{isa={isa}}}")
    mlir_opt(module_text(module, generic=True), "--allow-unregistered-dialect")
    kernels = [op.body.block.first_op for op in module.ops if op.name == "kernel.native"]
    assert mlir_opt("".join(map(module_text, kernels))).count("llvm.func @entry") == len(kernels) > 0


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("name", ["vec", "kernel", "kernel_convolutions"])
def test_mlir_opt_takes_written_kernels(name, isa):
    assert_takes_the_llvm_stage(parse((LIT / "dialects" / f"{name}.mlir").read_text()), isa)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize(
    ("name", "options"),
    [*((name, "") for name in ("arithmetic", "halves", "attention", "gru", "bags", "cnn")), ("wide", "precision=int8")],
)
def test_mlir_opt_takes_generated_kernels(name, options, isa, tmp_path):
    convs = [torch.nn.Conv2d(3, 32, 5, 2), torch.nn.MaxPool2d(2), torch.nn.Conv2d(32, 32, 3, groups=32)]
    others = {
        "cnn": lambda: (torch.nn.Sequential(*convs, torch.nn.Softmax(1)), [(torch.randn(1, 3, 32, 32),)]),
        "bags": lambda: (torch.nn.EmbeddingBag(9, 8), [(torch.randint(9, (4, 3)),)]),
        "wide": lambda: (torch.nn.Linear(256, 256), [(torch.randn(32, 256),)]),
    }
    (path := tmp_path / "model.mlir").write_text(str(imported(*(PROGRAMS | others)[name]())[0]))
    assert opt.main([str(path), "--isa", isa, "-p", f"O2{{{options}}}", "-o", str(path)]) == 0
    assert_takes_the_llvm_stage(parse(path.read_text()), isa)
