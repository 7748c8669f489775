"""An exported or saved program never takes an input for the copy that eager would have made of it."""

from dataclasses import replace

import pytest
import torch
from eager_oracle import Fn
from models import assert_matches, small_cnn

import fxdnn
from fxdnn.saved import archive


def exported(function, example, path):
    return fxdnn.compile(torch.export.export(Fn(function), (example,)))


def functionalized(function, example, path):
    return fxdnn.compile(torch.export.export(Fn(function), (example,)).run_decompositions())


def saved(function, example, path):
    fxdnn.compile(function, (example,)).save(path)
    return fxdnn.load(path)


def exported_and_saved(function, example, path):
    exported(function, example, path).save(path)
    return fxdnn.load(path)


def saved_without_a_note(function, example, path):
    """As format 1 was first written."""
    saved(function, example, path)
    old = archive.read(path)
    programs = [{key: entry[key] for key in entry.keys() - {"any_strides"}} for entry in old.manifest["programs"]]
    archive.write(replace(old, manifest=old.manifest | {"programs": programs}), path)
    return fxdnn.load(path)


def assert_refuses(compiled, x, match):
    before = x.clone()
    with pytest.raises(fxdnn.FxdnnError, match=rf"has the strides .* {match}"):
        compiled(x)
    assert torch.equal(x, before)


def overwrite(x):
    return x.contiguous().add_(1) * 2


@pytest.mark.parametrize("build", [exported, functionalized])
def test_exported_contiguous_overwrites_input(build):
    compiled = build(overwrite, torch.randn(4, 4), None)
    assert_refuses(compiled, torch.randn(4, 4).t(), "writes to it")
    assert_matches(compiled, overwrite, torch.randn(4, 4))


@pytest.mark.parametrize("build", [saved, exported_and_saved, saved_without_a_note])
def test_saved_contiguous_overwrites_input(build, tmp_path):
    compiled = build(overwrite, torch.randn(4, 4), tmp_path / "m.fxdnn")
    assert_refuses(compiled, torch.randn(4, 4).t(), "writes to it")
    assert_matches(compiled, overwrite, torch.randn(4, 4))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[1:].reshape(-1).add_(1) * 2,
        lambda x: x.t().contiguous().add_(1) * 2,
        lambda x: (x if x.is_contiguous() else x.clone()).add_(1) * 2,
        lambda x: torch.flatten(input=x.detach()).add_(1) * 2,
    ],
)
def test_a_saved_model_notes_each_way_in_which_strides_decide_a_copy(function, tmp_path):
    assert_refuses(saved(function, torch.randn(4, 4), tmp_path / "m.fxdnn"), torch.randn(4, 4).t(), "writes to it")


def test_a_plain_write_takes_other_strides_only_where_the_file_says_so(tmp_path):
    def function(x):
        return x[1:].add_(1) * 2

    x = torch.randn(4, 8)
    twin, path = x.clone(), tmp_path / "m.fxdnn"
    torch.testing.assert_close((saved(function, torch.randn(4, 4), path)(x[:, :4]), x), (function(twin[:, :4]), twin))
    assert_refuses(saved_without_a_note(function, torch.randn(4, 4), path), x[:, :4], "writes to it")


@pytest.mark.parametrize("build", [exported, saved])
def test_a_result_is_never_the_input_where_eagers_is_a_copy(build, tmp_path):
    compiled = build(lambda x: x.contiguous()[1:], torch.randn(4, 4), tmp_path / "m.fxdnn")
    assert_refuses(compiled, torch.randn(4, 4).t(), "returns or restrides")


def test_gaps_in_other_places_are_another_layout():
    def function(x):
        return x[0].contiguous().add_(1) * 2

    whole, example = torch.randn(4, 8), torch.randn(4, 8)[:, :4]
    assert_refuses(exported(function, example, None), whole[:, ::2], "writes to it")
    twin = whole.clone()
    got = fxdnn.compile(function, (example,))(whole[:, ::2])
    torch.testing.assert_close((got, whole), (function(twin[:, ::2]), twin))


def test_an_exported_model_that_only_reads_its_input_takes_any_layout_and_a_batch_of_one():
    model, sizes = small_cnn(), ({0: torch.export.Dim("batch")},)
    compiled = fxdnn.compile(torch.export.export(model, (torch.randn(2, 3, 8, 8),), dynamic_shapes=sizes))
    for batch in (3, 1, 0):
        x = torch.randn(batch, 3, 8, 8)
        assert_matches(compiled, model, x)
        assert_matches(compiled, model, x.contiguous(memory_format=torch.channels_last))


@pytest.mark.parametrize(
    "alias", [torch.Tensor.contiguous, lambda y: y.reshape(-1), lambda y: y.t().contiguous(), lambda y: y.t().flatten()]
)
@pytest.mark.parametrize("side", [0, 1])
def test_a_saved_model_refuses_strides_that_decide_whether_a_write_reaches_an_intermediate(alias, side, tmp_path):
    def function(x):
        both = (y := x * 2), alias(y)
        both[side].add_(1)
        return both[1 - side].sum()

    x = torch.randn(4, 4)
    assert not torch.allclose(function(x), function(x.t()))
    loaded = saved(function, x, tmp_path / "m.fxdnn")
    assert_matches(loaded, function, x)
    with pytest.raises(fxdnn.FxdnnError, match="strides"):
        loaded(x.t())


def test_a_saved_model_takes_other_strides_where_nothing_reads_the_source_of_what_it_writes(tmp_path):
    def function(x):
        return (x * 2).relu_().flatten(1).add_(1).t().contiguous().mul_(3)

    x = torch.randn(3, 4, 2).permute(2, 0, 1)
    torch.testing.assert_close(saved(function, x.contiguous(), tmp_path / "m.fxdnn")(x), function(x))
