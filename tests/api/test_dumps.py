import pytest
import torch
from models import small_cnn
from support import assert_same, parse

import fxdnn
from fxdnn.pipeline import default_pipeline
from fxdnn.programs import program_of
from fxdnn.support import dumps
from fxdnn.support.dumps import Dumper


def listing(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def test_every_dumped_file_parses_and_runs_to_the_same_result(tmp_path):
    model, x = (
        small_cnn().append(torch.nn.GELU()).append(torch.nn.Softplus()).append(torch.nn.Tanh()),
        torch.randn(1, 3, 8, 8),
    )
    fxdnn.compile(model, (x,), dump_dir=tmp_path)
    names = ["input", *(step.name for step in default_pipeline(fxdnn.Options())), "bufferize"]
    assert listing(tmp_path) == [f"{number:02}-{name}.mlir" for number, name in enumerate(names)]
    texts = dict.fromkeys(path.read_text() for path in sorted(tmp_path.iterdir()))
    assert "kernel.launch" in list(texts)[-1]
    with torch.no_grad():
        for text in texts:
            assert 'loc("' in text
            assert_same(program_of(parse(text))([*model.parameters(), *model.buffers(), x]), [model(x)])


def test_the_graphs_of_one_model_do_not_mix(tmp_path):
    def broken_in_two(x):
        x = x.sin()
        torch._dynamo.graph_break()
        return x.cos()

    torch.compile(broken_in_two, backend="fxdnn", options={"dump_dir": tmp_path, "opt_level": 0})(torch.ones(2))
    for folder, own, other in ((tmp_path, "fx.sin", "fx.cos"), (tmp_path / "graph-2", "fx.cos", "fx.sin")):
        texts = [path.read_text() for path in folder.glob("*.mlir")]
        assert len(texts) > 1 and all(own in text and other not in text for text in texts)


def test_a_new_process_removes_old_dumps_and_nothing_else(tmp_path, monkeypatch):
    module, dumpers = parse("builtin.module {}"), [Dumper(tmp_path) for _ in range(3)]
    for name in ("input", "../old"):
        for dumper in dumpers:
            dumper.write(name, module)
    assert listing(tmp_path / "graph-3") == ["00-input.mlir", "01-.._old.mlir"]
    (tmp_path / "graph-3" / "01-mine.mlir").write_text("// mine")
    monkeypatch.setattr(dumps, "_cleared", set())
    Dumper(tmp_path).write("input", module)
    assert listing(tmp_path) == ["00-input.mlir", "graph-3", "graph-3/01-mine.mlir"]


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(fxdnn.FxdnnError, match=r"cannot write to the dump folder '.*file'"):
        Dumper(tmp_path / "file").write("input", parse("builtin.module {}"))
