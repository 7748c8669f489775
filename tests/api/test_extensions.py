"""Added rules and passes, turning things off by name, and what a broken extension looks like."""

import ast
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import pytest
import torch
from models import both_entry_points, check, net, trained
from support import assert_same, parse
from torch import nn
from xdsl.irdl import irdl_op_definition
from xdsl.passes import ModulePass
from xdsl.universe import Universe

import fxdnn
from fxdnn import FxdnnError, Options, extend, extensions, universe
from fxdnn.extend import TENSOR, Extension, Param, SignatureOp, X, converts, fx, ops, rule, runs
from fxdnn.extensions import POINTS, load_extensions
from fxdnn.pipeline import OFF_BY_DEFAULT, REQUIRED, check_names, default_pipeline, run_pipeline
from fxdnn.programs import program_of

ROOT = Path(__file__).parents[2]
SINE = """
!t = !fx.tensor<f32[4]>
func.func @main(%x: !t) -> !t {
  %y = fx.sin(%x) : !t loc("model.py":7:0)
  func.return %y : !t
}
"""


@rule(ops.sin(X))
def sine_to_cosine(x):
    return fx.pointwise("cos", x)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a package whose entry point names the object, or with a string, a module with that source."""

    def forget():
        for cached in (extensions.installed, load_extensions, extensions.load_torch_modules, universe._universe):
            cached.cache_clear()

    def install(plugin, name="mine", group="fxdnn.extensions"):
        (info := tmp_path / f"{name}_package-1.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}_package\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[{group}]\n{name} = {name}_module:PLUGIN\n")
        if isinstance(plugin, str):
            (tmp_path / f"{name}_module.py").write_text(plugin)
        else:
            monkeypatch.setitem(sys.modules, f"{name}_module", ModuleType(name))
            sys.modules[f"{name}_module"].PLUGIN = plugin
        monkeypatch.syspath_prepend(tmp_path)
        forget()

    yield install
    forget()


def make_pass(name, apply=lambda module: None):
    members = {"name": name, "apply": lambda self, ctx, module: apply(module)}
    return dataclass(frozen=True)(type("Added", (ModulePass,), members))()


@both_entry_points
@pytest.mark.parametrize(
    ("options", "applies"),
    [({}, True), ({"opt_level": 0}, True), ({"disable": "sine-to-cosine"}, False), ({"disable": "extra-rules"}, False)],
)
def test_the_option_adds_a_rule_and_disable_turns_it_off(build, options, applies):
    x = torch.randn(4)
    compiled = build(net(lambda self, x: x.sin()), (x,), rules=[sine_to_cosine], **options)
    torch.testing.assert_close(compiled(x), x.cos() if applies else x.sin())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rules": [len]}, "list of rules made with @rule"),
        ({"rules": sine_to_cosine, "disable": "sine_to_cosine"}, "did you mean 'sine-to-cosine'"),
        ({"disable": "shared-lunch"}, "did you mean 'shared-launch'"),
        ({"disable": "fx-resolve-autocast"}, "must run"),
        ({"disable": "pad-channels", "enable": "pad-channels"}, "both name"),
        ({"dump_dir": True}, "path of a folder"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(FxdnnError, match=message):
        run_pipeline(parse(SINE), Options(**options))


def test_every_rule_in_the_source_can_be_disabled():
    names = set()
    for path in (*ROOT.glob("passes/**/*.py"), *ROOT.glob("lowering/**/*.py")):
        names.update(re.findall(r'^_RULE = "(.*)"', path.read_text(), re.M))
        for node in ast.walk(ast.parse(path.read_text())):
            if any(ast.unparse(d).startswith(("rule(", "search(")) for d in getattr(node, "decorator_list", ())):
                names.add(node.name.strip("_").replace("_", "-"))
    assert {"update-in-place", "fuse-tail", "times-one"} <= names
    check_names(Options(disable=names))


def _forward(self, x, cache):
    y = self.norm(self.conv(x)).relu()
    cache[1] = y[0, :, 0, 0]
    y = y.flatten(1)
    with torch.autocast("cpu", torch.bfloat16):
        low = self.first(cache * 1).float()
    y = y * y.sigmoid()
    y.add_(1)
    return y.softmax(-1), low, self.first(cache) + self.second(cache)


def test_each_pass_can_be_disabled_and_the_results_stay():
    parts = {"conv": nn.Conv2d(2, 4, 1), "norm": trained(nn.BatchNorm2d(4))}
    model = net(_forward, first=nn.Linear(4, 4), second=nn.Linear(4, 4), **parts)
    x, cache = torch.randn(1, 2, 3, 3), torch.randn(2, 4)
    imported = fxdnn.import_graph(torch.export.export(model, (x, cache.clone())))
    state = [*model.parameters(), *model.buffers()]

    def observe(program):
        written = cache.clone()
        return [*program([*state, x, written]), written]

    expected = observe(lambda args: fxdnn.interpret(imported, *args))
    for name in sorted({step.name for step in default_pipeline(Options(enable=OFF_BY_DEFAULT))} - REQUIRED.keys()):
        module, ran = imported.clone(), set()
        run_pipeline(module, Options(disable=name), after_pass=lambda step, _, ran=ran: ran.add(step.name))
        assert ran and name not in ran
        actual = observe(program_of(module))
        torch.testing.assert_close(actual.pop(1), expected[1], rtol=3e-2, atol=3e-2)
        assert_same(actual, [expected[0], *expected[2:]])


@pytest.mark.parametrize(
    ("builder", "settings", "message"),
    [
        (lambda x: 1 / 0, {}, "raised ZeroDivisionError"),
        (lambda x: x, {"guard": lambda x: x.shape}, "raised AttributeError"),
        (lambda x: 3, {}, "gave a int"),
        (lambda x: fx.SumOp(x, dims=[3], type=x.type), {}, "builds an invalid fx.sum: 'dims' must"),
        (lambda root: fx.pointwise("neg", root.result), {}, "uses a value that it replaces"),
        (lambda x: fx.cast(x, "f64"), {}, "replaces"),
    ],
)
def test_a_faulty_rule_is_named(builder, settings, message):
    builder.__name__ = "my_rule"
    with pytest.raises(FxdnnError, match=f"pass 'extra-rules' failed: rule 'my-rule' at model.py:7 {message}"):
        run_pipeline(parse(SINE), Options(rules=rule(ops.sin(X), **settings)(builder)))


def test_passes_and_rules_run_at_their_points(install):
    install(Extension(rules=[sine_to_cosine], passes={point: [make_pass(point)] for point in reversed(POINTS)}))
    ran = []
    log = run_pipeline(parse(SINE), Options(), after_pass=lambda step, _: ran.append(step.name))
    landmarks = ("fx-inline", "mine-rules", "fx-recognize", "fx-fuse-tails", "lower-for-host", *POINTS)
    assert [name for name in ran if name in landmarks] == [
        *("fx-inline", "after-import", "mine-rules", "after-cleanup", "fx-recognize", "mine-rules", "before-fusion"),
        *("fx-fuse-tails", "before-lowering", "lower-for-host", "after-lowering"),
    ]
    assert log.hits["sine-to-cosine"] == 1
    assert {"mine-rules", *POINTS} <= Universe.get_multiverse().all_passes.keys()


def _use_own_result(module):
    sine = next(op for op in module.walk() if op.name == "fx.sin")
    sine.operands = sine.results


@pytest.mark.parametrize(
    ("apply", "message"),
    [(lambda module: {}["key"], "failed: KeyError"), (_use_own_result, "left invalid IR: .*before its definition$")],
)
def test_a_faulty_pass_is_named(install, apply, message):
    install(Extension(passes={"after-import": [make_pass("my-pass", apply)]}))
    with pytest.raises(FxdnnError, match=f"^the pass 'my-pass' {message}"):
        run_pipeline(parse(SINE), Options())


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        ("import no_such_module", "ModuleNotFoundError: No module named 'no_such_module'"),
        ("def f(:", "SyntaxError"),
        (3, "it is a int, not a fxdnn.extend.Extension"),
        ("from fxdnn.extend import Extension\nExtension(passes={'before-fuse': []})", "did you mean 'before-fusion'"),
        ("from fxdnn.extend import *\nExtension(passes={'after-import': [RulePass]})", "list of ModulePass objects"),
        (Extension(dialects=[fx.FX]), "its dialect 'fx' has the name of one in fxdnn"),
        (Extension(passes={"after-import": [make_pass("cse")]}), "its pass 'cse' has the name of one in xDSL"),
    ],
)
def test_a_broken_extension_is_named_and_spares_xdsl(install, plugin, message):
    install(plugin)
    expected = rf"the extension 'mine' \(mine_module:PLUGIN, from the package mine_package\) is broken: .*{message}"
    for load in (load_extensions, lambda: fxdnn.compile(torch.sin, (torch.ones(1),))):
        with pytest.raises(FxdnnError, match=expected):
            load()
    with pytest.warns(UserWarning, match=expected):
        assert "fx" in Universe.get_multiverse().all_dialects


@pytest.mark.parametrize("plugin", ["1 / 0", 3, Universe(all_dialects={"fx": lambda: fx.FX})])
def test_a_broken_xdsl_plug_in_is_named_but_does_not_stop_compiling(install, plugin):
    install(plugin, group="xdsl.universe")
    with pytest.raises(FxdnnError, match=r"the xDSL plug-in 'mine' .* is broken"):
        load_extensions()
    run_pipeline(parse(SINE), Options())


def test_the_torch_module_loads_only_to_run(install):
    install(Extension(torch_module="no_such_module"))
    module = parse(SINE)
    run_pipeline(module, Options())
    for run in (program_of, lambda module: fxdnn.interpret(module, torch.ones(4))):
        with pytest.raises(FxdnnError, match=r"extension 'mine'.*no_such_module"):
            run(module)


@irdl_op_definition
class SameOp(SignatureOp):
    name = "test_extensions.same"
    x = Param(TENSOR)


@torch.library.custom_op("test_extensions::same", mutates_args=())
def same(x: torch.Tensor) -> torch.Tensor:
    return x.clone()


same.register_fake(torch.empty_like)
runs(SameOp)(lambda x: x)


def test_a_kernel_that_returns_its_argument_still_gives_a_new_tensor():
    converts("test_extensions::same")(lambda site, x: SameOp(x, type=site.out).result)
    assert "test_extensions.same(" in str(check(net(lambda self, x: same(x)), torch.randn(4)))


def test_an_importer_that_makes_an_invalid_op_leaves_the_call_and_says_why():
    converts("test_extensions::same")(lambda site, x: SameOp(1, type=site.out).result)
    with pytest.warns(UserWarning, match=r"runs on PyTorch, .* invalid test_extensions\.same: 'x' must be a tensor"):
        assert "fx.call" in str(check(net(lambda self, x: same(x)), torch.randn(4)))


def test_a_faulty_importer_is_named():
    converts("test_extensions::same")(lambda site: None)
    with pytest.raises(FxdnnError, match="importer of 'test_extensions::same' in test_extensions raised TypeError"):
        fxdnn.compile(net(lambda self, x: same(x)), (torch.ones(4),))
    with pytest.raises(FxdnnError, match="such as 'mylib::scale'"):
        converts("same")


def test_every_public_name_exists_and_is_documented():
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("extension-api.md", "kernel-builder.md"))
    for name in extend.__all__:
        assert getattr(extend, name) is not None
        assert re.search(rf"[`@ ]{name}[`(.]", manual), name


@pytest.mark.parametrize("name", ["relu2", "block_sparse"])
def test_the_example_extensions_import_only_public_names(name):
    files = (ROOT / "examples" / name / f"fxdnn_{name}").glob("*.py")
    nodes = [node for path in files for node in ast.walk(ast.parse(path.read_text()))]
    imports = [(alias.name, "") for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    imports += [(node.module, a.name) for node in nodes if isinstance(node, ast.ImportFrom) for a in node.names]
    ours = {pair for pair in imports if pair[0].partition(".")[0] == "fxdnn"}
    assert ours and ours <= {("fxdnn.extend", public) for public in extend.__all__}
    assert not [node.attr for node in nodes if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr)]


def xdsl_opt(text, *flags):
    command = [Path(sys.executable).with_name("xdsl-opt"), *flags]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_pass_runs_in_plain_xdsl_opt():
    passes = ",".join(name for name in universe.PASSES if name != "lower-for-host")  # That one is slow to load.
    assert "func.func @main" in xdsl_opt("func.func @main() {\n func.return\n}", "-p", passes)


@pytest.mark.onednn
def test_every_dialect_parses_in_plain_xdsl_opt():
    module = parse(SINE.replace("func.return %y", "%z = fx.softmax(%y, dim = 0, log = true) : !t\n func.return %z"))
    run_pipeline(module, Options(disable="fx-fuse-loops"))
    run_pipeline(generated := parse(SINE), Options())
    printed = xdsl_opt(f"{module!s}\n// -----\n{generated!s}", "--split-input-file")
    assert all(word in printed for word in ("fx.sin", "onednn.softmax", "kernel.launch"))
