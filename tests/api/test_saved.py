"""`compiled.save`, `fxdnn.load` and `fxdnn compile`: what a saved model does."""

import copy
import dataclasses
import json
import os
import pickle
import subprocess
import sys
import zipfile
from collections import namedtuple

import command_support as command
import pytest
import torch
from models import assert_matches, mlp, net, observed, small_cnn
from support import assert_same, snippets
from torch import nn
from torch.export import Dim

import fxdnn
from fxdnn.extend import ops, rule
from fxdnn.saved import archive


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.fxdnn"


@pytest.fixture
def reloaded(path):
    def reload(model, *args, **settings):
        fxdnn.compile(model, copy.deepcopy(args), **settings).save(path)
        return fxdnn.load(path)

    return reload


def manifest_of(path):
    return json.loads(zipfile.ZipFile(path).read("manifest.json"))


def test_a_dynamic_batch_takes_every_size_and_holds_nothing_of_this_machine(reloaded, path):
    model = small_cnn().to(memory_format=torch.channels_last)
    loaded = reloaded(model, torch.randn(2, 3, 8, 8), dynamic_shapes=({0: Dim("batch", max=64)},))
    assert isinstance(loaded, fxdnn.CompiledModel)
    for batch in (2, 1, 0, 40):
        assert_matches(loaded, model, torch.randn(batch, 3, 8, 8))
    assert any(name in str(loaded.graph_for(torch.randn(3, 3, 8, 8))) for name in ("onednn.", "kernel.launch"))
    assert "conv" in str(loaded.explain()) and loaded.explain(torch.randn(3, 3, 8, 8), profile=True).rows
    text = zipfile.ZipFile(path).read("program-0.mlir").decode()
    assert "fx.batch_norm" in text and not any(word in text for word in ("onednn", "packed", "kernel.", os.sep))
    with pytest.raises(fxdnn.FxdnnError, match="outside its declared range, 64 or less"):
        loaded(torch.randn(65, 3, 8, 8))
    with pytest.raises(fxdnn.FxdnnError, match=r"argument 'input' has dtype torch\.float64"):
        loaded(torch.randn(2, 3, 8, 8).double())


def test_sizes_of_one_and_zero_have_their_own_meaning(reloaded):
    def function(x):
        return x.squeeze() * 2, x[:2].sum(0) / max(x[:2].shape[0], 1), x.t().contiguous()

    loaded = reloaded(function, torch.randn(3, 4), dynamic_shapes=({0: Dim.AUTO, 1: Dim.AUTO},))
    for shape in ((5, 6), (1, 6), (5, 1), (1, 1), (0, 3), (2, 2)):
        assert_matches(loaded, function, torch.randn(shape))


@pytest.mark.parametrize("exported", [False, True])
def test_a_branch_on_a_size_is_never_taken_the_wrong_way(reloaded, exported):
    model = net(lambda self, x: x * 2 if len(x.shape) and x.shape[0] % 3 == 0 else x + 1)
    example, shapes = torch.randn(6), ({0: Dim.AUTO},)
    if exported:
        loaded = reloaded(torch.export.export(model, (example,), dynamic_shapes=shapes), example)
        with pytest.raises(fxdnn.FxdnnError, match=r"m\.fxdnn has no program for .*\[\[7\]\].* % 3 == 0"):
            loaded(torch.randn(7))
    else:
        loaded = reloaded(model, example, dynamic_shapes=shapes)
        for size in (1, 7):
            assert_matches(loaded, model, torch.randn(size))
    assert_matches(loaded, model, torch.randn(9))


def test_tied_strided_and_constant_tensors_come_back_and_no_others(reloaded, path):
    def forward(self, x):
        y = self.b(self.a(x)) + self.column + self.row + self.plain + torch.tensor([1.0, 2, 3, 4]) + self.wide
        return y, self.complex * 2, self.empty + 1, self.flag & True

    whole = torch.full((50, 4), 12345.0)
    whole[:4, 0], whole[1] = torch.randn(4), torch.randn(4)
    model = net(forward, a=nn.Linear(4, 4), b=nn.Linear(4, 4), column=whole[:4, 0], empty=torch.ones(0, 2))
    model.b.weight, model.plain, model.wide = model.a.weight, torch.randn(4), torch.randn(1).expand(4)
    model.complex, model.flag = torch.randn(2, 3, dtype=torch.complex128).t(), torch.tensor(True)
    model.register_buffer("row", whole[1], persistent=False)
    assert_matches(reloaded(model, torch.randn(2, 4)), model, torch.randn(2, 4))
    tensors = manifest_of(path)["tensors"]
    assert tensors["a.weight"] == tensors["b.weight"] and tensors["row"]["memory"] == tensors["column"]["memory"]
    assert whole[-1, :1].numpy().tobytes() not in path.read_bytes()


def test_state_that_calls_change_goes_on_from_where_it_was(path):
    def forward(self, x):
        self.total.add_(x)
        x.mul_(2)
        return self.head * 1

    total = torch.zeros(4)
    model = net(forward, total=total, head=total[:2])
    twin, compiled = copy.deepcopy(model), fxdnn.compile(model, (torch.ones(4),))
    for copied in (lambda same: same, copy.deepcopy, lambda loaded: pickle.loads(pickle.dumps(loaded))):
        compiled.save(path)
        with torch.inference_mode():
            compiled = copied(fxdnn.load(path))
        assert_same(observed(compiled, (torch.ones(4),)), observed(twin, (torch.ones(4),)))
    assert twin.total[0] == 3


def test_the_weights_and_mode_of_the_moment_are_saved(path):
    model, x = nn.Sequential(nn.Linear(8, 8), nn.Dropout()), torch.randn(2, 8)
    compiled = fxdnn.compile(model, (x,))
    model.eval().load_state_dict({name: value + 1 for name, value in model.state_dict().items()}, assign=True)
    compiled.save(path)
    assert_matches(fxdnn.load(path), model, x)


@pytest.mark.parametrize("first", ["save", "profile", "variant"])
def test_a_weight_of_a_new_shape_is_traced_again_before_any_call(path, first):
    model = net(lambda self, x: x.squeeze() * self.w.sum() / len(self.w), w=nn.Parameter(torch.ones(4)))
    compiled, x = fxdnn.compile(model, (torch.ones(2),), dynamic_shapes=({0: Dim.AUTO},)), torch.ones(2)
    model.w = nn.Parameter(torch.ones(8))
    if first == "save":
        compiled.save(path)
        compiled = fxdnn.load(path)
    elif first == "profile":
        assert compiled.explain(x, profile=True).seconds
    assert_matches(compiled, model, x[:1] if first == "variant" else x)


@dataclasses.dataclass
class Record:
    first: torch.Tensor
    second: torch.Tensor
    missing: None = None


torch.export.register_dataclass(Record)
Pair = namedtuple("Pair", "left right")


def test_nesting_and_fixed_arguments(path):
    def function(pair, record, scale, *, named, mode):
        y = pair.left + record.second * scale + named["k"][0]
        return Record(y, -y), Pair(y, y.max(0)), {1: [None, float("inf"), mode, y.shape[0]]}

    x = torch.randn(3)
    args, kwargs = (Pair(x, x + 1), Record(x + 2, x + 3), 0.5), {"named": {"k": [x + 4]}, "mode": 'a\n"é'}
    fxdnn.compile(function, args, kwargs).save(path)
    loaded, y = fxdnn.load(path), function(*args, **kwargs)[0].first
    for given in (args, (tuple(args[0]), {"second": x + 3, "first": x + 2}, 0.5)):
        record, pair, rest = loaded(*given, **dict(reversed(kwargs.items())))
        torch.testing.assert_close((record, pair), ({"first": y, "second": -y, "missing": None}, (y, tuple(y.max(0)))))
        assert rest == {1: [None, float("inf"), kwargs["mode"], 3]} and pair[0] is record["first"]
    with pytest.raises(fxdnn.FxdnnError, match=r"args\[2\] is 2, but the model was saved for 0\.5"):
        loaded(*args[:2], 2, **kwargs)
    with pytest.raises(fxdnn.FxdnnError, match=r"kwargs\['named'\] is a dict of \['j'\], but .* a dict of \['k'\]"):
        loaded(*args, named={"j": [x]}, mode=kwargs["mode"])
    with pytest.raises(fxdnn.FxdnnError, match="expected 3 positional"):
        loaded(*args)


def test_dynamic_integers_data_dependent_sizes_and_control_flow(reloaded):
    def function(x, n):
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)).repeat(n), x[x > 0]

    loaded = reloaded(function, torch.randn(4), 3, dynamic_shapes=(None, Dim.DYNAMIC))
    for x, n in ((torch.ones(4), 5), (-torch.ones(4), 1)):
        assert_same(loaded(x, n), (torch.sin(x).repeat(n), x) if n == 5 else (torch.cos(x), x[:0]))


def test_other_strides_are_copied_unless_that_would_show(reloaded):
    def function(a, b, c):
        a.add_(1)
        return a * b, c[1:]

    loaded = reloaded(function, *(torch.randn(3, 3) for _ in "abc"))
    a, b, c = (torch.randn(3, 3) for _ in "abc")
    expected = (a.t() + 1) * b, c[1:], a + 1
    torch.testing.assert_close((*loaded(a.t(), b, c), a), expected)
    with pytest.raises(fxdnn.FxdnnError, match=r"argument 'c' has the strides \[1, 3\], but the model returns"):
        loaded(a, b, c.t())
    with pytest.raises(fxdnn.FxdnnError, match="'b' and 'a' share memory"):
        loaded(a, a.t(), c)
    assert_matches(loaded, function, a, a, c)


def test_an_example_with_gaps_does_not_shut_out_dense_inputs(path):
    def function(x):
        return x.sin(), x[1:]

    fxdnn.compile(function, (torch.randn(4, 9)[:, :5],), dynamic_shapes=({0: Dim.AUTO},)).save(path)
    for x in (torch.randn(6, 9)[:, :5], torch.randn(6, 5)):
        assert_same([*fxdnn.load(path)(x), x], [*function(x), x])


def test_autocast_is_honoured_or_refused(reloaded, path):
    model, x = mlp(), torch.randn(2, 8)
    loaded, compiled = reloaded(model, x), fxdnn.compile(model, (x,))
    with torch.autocast("cpu", torch.bfloat16):
        with pytest.raises(fxdnn.FxdnnError, match=r"m\.fxdnn has no program for a call under autocast to bf16"):
            loaded(x)
        compiled(x)
    compiled.save(path)
    loaded, indifferent = fxdnn.load(path), reloaded(nn.Softmax(1), x)
    assert_matches(loaded, model, x)
    with torch.autocast("cpu", torch.bfloat16):
        assert_matches(loaded, model, x)
        assert_matches(indifferent, nn.Softmax(1), x)


@rule(ops.neg(ops.neg("x")))
def double_negation(x):
    return x


def test_options_are_kept_and_can_be_replaced(reloaded, path, tmp_path):
    model, x = mlp(), torch.full((2, 8), torch.nan)
    loaded = reloaded(model, x, strict_nan=False, opt_level=0, dump_dir=tmp_path / "dumps")
    assert manifest_of(path)["options"] == {"opt_level": 0, "strict_nan": False}
    assert "strict_nan=False" in str(loaded.explain()) and "@prepare" not in str(loaded.graph_for(x))
    assert "@prepare" in str(fxdnn.load(path, opt_level=2).graph_for(x))
    with pytest.raises(fxdnn.FxdnnError, match="compiled with the rules double-negation; pass them again"):
        reloaded(model, x, rules=[double_negation])
    assert_matches(fxdnn.load(path, rules=[double_negation]), model, torch.randn(2, 8))


def test_saving_is_atomic_repeatable_and_in_shards(path, monkeypatch):
    model, x = mlp(), torch.randn(2, 8)
    compiled = fxdnn.compile(model, (x,))
    monkeypatch.setattr(archive, "SHARD_BYTES", 400)
    compiled.save(path)
    before = path.read_bytes()
    compiled.save(path)
    assert path.read_bytes() == before and "weights-1.safetensors" in manifest_of(path)["files"]
    assert_matches(fxdnn.load(path), model, x)
    monkeypatch.setattr(archive, "MAX_MANIFEST_BYTES", 10)
    with pytest.raises(fxdnn.FxdnnError, match=r"manifest\.json is larger than its limit"):
        compiled.save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]
    with pytest.raises(fxdnn.FxdnnError, match=r"cannot write .*No such file"):
        compiled.save(path.parent / "nowhere" / "m.fxdnn")
    with pytest.raises(fxdnn.FxdnnError, match=r"cannot write .*Is a directory"):
        compiled.save(path.parent)


@torch.library.custom_op("saved_tests::lookup", mutates_args=())
def lookup(x: torch.Tensor, filename: str) -> torch.Tensor:
    return x.clone()


lookup.register_fake(lambda x, filename: torch.empty_like(x))


def test_what_could_not_be_loaded_is_not_saved(path):
    compiled = fxdnn.compile(lambda x: lookup(x, "table.bin"), (torch.ones(4),))
    with pytest.raises(fxdnn.FxdnnError, match=r"cannot save .*'saved_tests\.lookup\.default'.* touches files"):
        compiled.save(path)
    assert not path.exists()


def test_it_runs_on_an_older_cpu_without_the_source_and_unpickles_nothing(reloaded, path):
    model, x = small_cnn(), torch.linspace(-1, 1, 384).view(2, 3, 8, 8)
    reloaded(model, x)
    program = f"""
import sys, torch, fxdnn
unpickled = []
sys.addaudithook(lambda event, arguments: event == "pickle.find_class" and unpickled.append(arguments))
print(fxdnn.load({str(path)!r})(torch.linspace(-1, 1, 384).view(2, 3, 8, 8)).tolist())
assert not unpickled and "transformers" not in sys.modules"""
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "SSE41", "FXDNN_CACHE_SIZE": "0"}  # Its own entries are pickles.
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, cwd=path.parent)
    assert_same([torch.tensor(json.loads(printed))], [model(x).detach()])


@pytest.mark.onednn
def test_the_commands_write_and_take_a_saved_model(path, tmp_path):
    model, x, source, results = mlp(), torch.randn(1, 8), tmp_path / "m.pt2", tmp_path / "out.pt"
    torch.export.save(torch.export.export(model, (torch.randn(3, 8),), dynamic_shapes=({0: Dim("n")},)), source)
    command.output(command.fxdnn("compile", source, "-o", path, "-O1", "--disable", "fx-fuse-tails"))
    assert manifest_of(path)["options"] == {"opt_level": 1, "disable": ["fx-fuse-tails"]}
    torch.save(x, tmp_path / "x.pt")
    assert "agree" in command.output(command.fxdnn("run", path, "--check", "-i", tmp_path / "x.pt", "-o", results))
    assert_same(torch.load(results), [model(x).detach()])
    assert "float32[3, 4]" in command.output(command.fxdnn("run", path))
    assert 'fx.weight = "0.bias"' in command.output(command.fxdnn("import", path))
    report = command.output(command.fxdnn("explain", path))
    assert "onednn.eltwise" in report and "onednn.eltwise" not in str(fxdnn.load(path, disable=()).explain())
    assert "speed-up" in command.output(command.fxdnn("bench", path, "--seconds", "0.01"))
    assert "nothing to reduce" in command.failure(command.fxdnn("reduce", path))
    assert "has shape [2, 7]" in command.failure(command.fxdnn("run", path, "-i", "f32[2, 7]"))
    assert "float32" in command.output(command.fxdnn("run", path, "--option", "weights=none"))
    assert "compile takes hf://NAME" in command.failure(command.fxdnn("compile", path, "-o", tmp_path / "again.fxdnn"))


def test_the_manuals_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {}
    exec(*snippets("docs/saved-models.md", "python"), scope)
    assert_matches(scope["loaded"], scope["model"], torch.randn(1, 8))
