"""Files that were saved before: those that every release must open, and those that were changed since."""

import hashlib
import json
import math
import zipfile
from pathlib import Path

import command_support as command
import pytest
import safetensors.torch
import torch
from support import assert_same

import fxdnn
from fxdnn.dialects.support.sizes import evaluate, parse_size
from fxdnn.saved import archive

FOLDER = Path(__file__).parents[1] / "compatibility"
SAVED = FOLDER / "format-1.fxdnn"
EAGER = safetensors.torch.load_file(FOLDER / "format-1.safetensors")
PROGRAM, WEIGHTS = "program-0.mlir", "weights-0.safetensors"


def assert_works(loaded, batches=(3,)):
    for calls, batch in enumerate(batches, 6):
        found = loaded(EAGER["image"][:batch], {"scale": 0.5, "bias": [EAGER["bias"]]}, mode="fast")
        assert list(found) == ["y", "rest"] and found["rest"] == (calls, [None, "fast", float("inf"), batch])
        assert_same([found["y"]], [EAGER[f"y{batch}"]])


def test_a_saved_model_of_format_1_gives_eagers_results():
    assert_works(fxdnn.load(SAVED), (3, 1))


LOWERED = [pytest.param(f"format-1-{stage}.mlir", marks=pytest.mark.onednn) for stage in ("lowered", "llvm")]


@pytest.mark.parametrize("name", ["format-1.mlir", *LOWERED])
def test_ir_text_of_format_1_gives_eagers_results(name, tmp_path):
    arguments, expected = ([EAGER[key] for key in sorted(EAGER) if key.startswith(k)] for k in ("argument", "result"))
    torch.save(arguments, tmp_path / "in.pt")
    command.output(command.fxdnn("run", FOLDER / name, "-i", tmp_path / "in.pt", "-o", tmp_path / "out.pt"))
    assert_same([result.contiguous() for result in torch.load(tmp_path / "out.pt")], expected)


@pytest.mark.onednn
def test_each_kind_of_kernel_of_format_1_computes_what_it_was_lowered_from():
    imported, lowered = (FOLDER / f"format-1-kernels{stage}.mlir" for stage in ("", "-lowered"))
    command.output(command.fxdnn("run", lowered, "--reference", imported, "--check"))


@pytest.fixture
def files():
    with zipfile.ZipFile(SAVED) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist()}


@pytest.fixture
def zipped(tmp_path):
    def write(files):
        with zipfile.ZipFile(tmp_path / "changed.fxdnn", "w", zipfile.ZIP_DEFLATED) as written:
            for name, data in files.items():
                written.writestr(name, data)
        return tmp_path / "changed.fxdnn"

    return write


def sealed(files, **changes):
    """With the checksums that docs/saved-models.md describes."""
    manifest = json.loads(files["manifest.json"]) | changes
    manifest["files"] = {name: hashlib.sha256(files[name]).hexdigest() for name in manifest["files"]}
    del manifest["sha256"]
    digest = hashlib.sha256(json.dumps(manifest, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
    return files | {"manifest.json": json.dumps(manifest | {"sha256": digest}).encode()}


def refusal(path):
    with pytest.raises(fxdnn.FxdnnError) as caught:
        fxdnn.load(path)
    assert str(path) in str(caught.value) and len(str(caught.value)) < 600
    return str(caught.value)


@pytest.mark.parametrize("folder", ["", "my model/", "model\\"])
def test_an_archive_that_was_unzipped_opened_in_an_editor_and_zipped_again(files, zipped, folder):
    files["manifest.json"] = json.dumps(json.loads(files["manifest.json"]), indent=4, sort_keys=True).encode()
    for name in files.keys() - {WEIGHTS}:
        files[name] = b"\xef\xbb\xbf" + files[name].replace(b"\n", b"\r\n")
    others = {"__MACOSX/._manifest.json": b"\0", f"{folder}notes.txt": b"mine"}
    assert_works(fxdnn.load(zipped({folder + name: files[name] for name in sorted(files)} | others), opt_level=0))


def test_cut_files_and_files_of_other_kinds(tmp_path):
    data, path = SAVED.read_bytes(), tmp_path / "cut.fxdnn"
    for length in (0, 3, len(data) // 2, len(data) - 1):
        path.write_bytes(data[:length])
        assert "cut short" in refusal(path)
    assert "cut.fxdnn: it is cut short" in command.failure(command.fxdnn("run", path))
    torch.save([1], path)
    assert "no manifest.json" in refusal(path)
    assert "No such file" in refusal(tmp_path / "none.fxdnn") and "directory" in refusal(tmp_path)


def test_no_flipped_bit_changes_what_is_read(tmp_path):
    data, path, original, refused = SAVED.read_bytes(), tmp_path / "flipped.fxdnn", archive.read(SAVED), 0
    places = range(0, len(data), 11)
    for place in places:
        path.write_bytes(data[:place] + bytes([data[place] ^ 1 << place % 8]) + data[place + 1 :])
        try:
            found = archive.read(path)
        except fxdnn.FxdnnError as error:
            refused += "flipped.fxdnn" in str(error)
        else:
            assert (found.manifest, found.texts) == (original.manifest, original.texts)
            torch.testing.assert_close(found.memories, original.memories, rtol=0, atol=0)
    assert refused > 0.9 * len(places)


def test_altered_missing_and_newer_parts(files, zipped):
    for name, old, new in ((PROGRAM, b"tanh", b"relu"), ("manifest.json", b"0.5", b"0.6"), (WEIGHTS, b"F32", b"I32")):
        assert f"{name} was altered" in refusal(zipped(files | {name: files[name].replace(old, new)}))
    assert f"{WEIGHTS} is missing" in refusal(zipped({name: files[name] for name in files.keys() - {WEIGHTS}}))
    assert "has format 2, and this release reads up to 1" in refusal(zipped({"manifest.json": '{"format": 2}'}))
    for text, cause in (("[]", "no format number"), ("{", "json is damaged"), ("[" * 10**5, "json is damaged")):
        assert cause in refusal(zipped({"manifest.json": text}))
    assert "limit of 16 MiB" in refusal(zipped({"manifest.json": b" " * (2**24 + 1)}))
    assert "limit of 64 MiB" in refusal(zipped(files | {PROGRAM: b" " * (2**26 + 1)}))


def test_manifests_that_make_no_sense(files, zipped, tmp_path):
    tensors = json.loads(files["manifest.json"])["tensors"]
    for changes, cause in (
        ({"programs": []}, "damaged"),
        ({"programs": json.loads(files["manifest.json"])["programs"][:1] * 65}, "65 programs, and the limit is 64"),
        ({"inputs": {"input": 9}}, "describes no value"),
        ({"tensors": tensors | {"column": tensors["column"] | {"offset": 1}}}, "'column' does not fit in its memory"),
        ({"options": {"speed": 11}}, "unknown option 'speed'"),
        ({"options": {"dump_dir": str(tmp_path / "dumps")}}, "may not set the option 'dump_dir'"),
    ):
        assert cause in refusal(zipped(sealed(files, **changes)))
    assert not (tmp_path / "dumps").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('%new = fx.call "aten.from_file.default"("data", size = 4) : !fx.tensor<f32[4]>', "touches files"),
        ('fx.call "higher_order.with_effects"(op("aten.from_file.default"))', "touches files"),
        ('fx.call "aten.save.default"(1, "data")', "is no op that PyTorch has"),
        ('fx.call "import_module.__call__"("json")', "is no op that PyTorch has"),
        ('fx.call "absent.op.default"()', "import that first"),
        ("%new = absent.op() : !fx.tensor<f32[4]>", "install the package that defines it"),
        ('"llvm.unreachable"() : () -> ()', "unknown op"),
        ("vec.kernel @k() -> () { vec.return(i32(0)) }", "unknown op"),
        ("""%new = fx.scalar() : !fx.scalar<"len('a')">""", "is not arithmetic"),
    ],
)
def test_ops_that_a_saved_model_may_not_hold(files, zipped, line, cause):
    last = "program-1.mlir"
    files[last] = files[last].replace(b"func.return", line.encode() + b"\nfunc.return")
    message = refusal(zipped(sealed(files)))
    assert cause in message and f"changed.fxdnn/{last}:" in message


@pytest.mark.parametrize(
    "text",
    [
        "2*s0*s1 - s1 + s0**2 - -s0 // 2 % 3",
        "max(1, min(s0, s1, 9), abs(-s0)) / 4 + 2**s0 + (s0 & 6 | 8 ^ ~s1)",
        "floor(sqrt(s1)) + round(log2(float(s0)), 1) + int(s0 < inf)",
        "s0 <= 3 < s1 != 7",
        "s0 == 3 and s1 > 5 or not s0 >= 1",
        "s1 // s0 if s0 else +s1",
        "s0 == 0 or s1 % s0 == 1",
    ],
)
def test_sizes_are_computed_as_python_would(text):
    for symbols in ({"s0": 3, "s1": 7}, {"s0": 1, "s1": 4}, {"s0": 0, "s1": 2})[: 2 if "log2" in text else 3]:
        found, expected = evaluate(parse_size(text), symbols), eval(text, {**vars(math), **symbols})
        assert found == pytest.approx(expected) and type(found) is type(expected)


@pytest.mark.parametrize("text", ["s0.real", "max", "s0(1)", "max(s0, key=abs)", "s0 << 1", "s0 is 1", "[s0]", "1j"])
def test_sizes_hold_nothing_but_arithmetic(text):
    with pytest.raises(ValueError, match="is not arithmetic"):
        parse_size(text)
