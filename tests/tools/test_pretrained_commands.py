"""The fxdnn command on models of transformers."""

import io
import json
import pickle
import shlex
import sys
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path

import pytest
import torch
from command_support import failure, fxdnn, output
from support import snippets

from fxdnn import load
from fxdnn.tools.cli.main import main
from fxdnn.tools.cli.runnables import load_call
from fxdnn.tools.command import new_context

SMALL = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}
TEXT = {**SMALL, "vocab_size": 50, "max_position_embeddings": 42}
IMAGE = {**SMALL, "image_size": 12, "patch_size": 4}
BOTH_WAYS = {"d_model": 16, "vocab_size": 50, "pad_token_id": 1, "eos_token_id": 2} | {
    f"{part}_{name}": size
    for part in ("encoder", "decoder")
    for name, size in {"layers": 1, "attention_heads": 2, "ffn_dim": 24}.items()
}
TOKENS = {"input_ids": [1, 40], "attention_mask": [1, 40]}
MODELS = {
    "BertForSequenceClassification": (TEXT, TOKENS | {"token_type_ids": [1, 40]}),
    "RobertaForMaskedLM": (TEXT | {"type_vocab_size": 1}, TOKENS),
    "GPT2LMHeadModel": ({"n_embd": 16, "n_layer": 1, "n_head": 2, "vocab_size": 50, "n_positions": 42}, TOKENS),
    "LlamaForCausalLM": (TEXT, TOKENS),
    "T5ForConditionalGeneration": (
        {"d_model": 16, "d_kv": 8, "d_ff": 24, "num_layers": 1, "num_heads": 2, "vocab_size": 50},
        {"input_ids": [1, 128], "attention_mask": [1, 128], "decoder_input_ids": [1, 32]},
    ),
    "BartForSequenceClassification": (BOTH_WAYS | {"max_position_embeddings": 42}, TOKENS),
    "ViTForImageClassification": (IMAGE | {"num_channels": 2}, {"pixel_values": [1, 2, 12, 12]}),
    "ResNetForImageClassification": (
        {"embedding_size": 8, "hidden_sizes": [8], "depths": [1]},
        {"pixel_values": [1, 3, 224, 224]},
    ),
    "CLIPModel": ({"text_config": TEXT, "vision_config": IMAGE}, TOKENS | {"pixel_values": [1, 3, 12, 12]}),
    "Wav2Vec2ForCTC": (SMALL | {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 4}, {"input_values": [1, 16000]}),
    "WhisperForConditionalGeneration": (
        BOTH_WAYS | {"num_mel_bins": 8, "max_source_positions": 10, "max_target_positions": 12},
        {"input_features": [1, 8, 20], "decoder_input_ids": [1, 10]},
    ),
}
BERT = "BertForSequenceClassification"


def saved(folder, name=BERT):
    kind = getattr(pytest.importorskip("transformers"), name)
    model = kind(kind.config_class(**MODELS[name][0])).eval()
    model.save_pretrained(folder)
    return model


def configure(folder, **settings):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def call_for(folder, *inputs, **sizes):
    return load_call(str(folder), new_context(), inputs, sizes, 0)


def shapes(call):
    return {name: list(value.shape) for name, value in call.kwargs.items()}


def one_line(*argv):
    (line,) = failure(fxdnn(*argv)).splitlines()
    return line


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_loaded_with_its_head_and_gets_inputs_that_suit_it(tmp_path, name):
    model, call = saved(tmp_path, name), call_for(tmp_path)
    assert type(call.model) is type(model) and shapes(call) == MODELS[name][1]
    expected = model(**call.kwargs)
    for key, value in call.eager()().items():
        torch.testing.assert_close(value, expected[key])


def test_given_inputs_and_sizes_override_and_the_rest_follow(tmp_path):
    saved(tmp_path)
    alike = partial(dict.fromkeys, ("input_ids", "attention_mask", "token_type_ids"))
    assert shapes(call_for(tmp_path, batch=3, length=5)) == alike([3, 5])
    assert shapes(call_for(tmp_path, "i64[2, 7]")) == alike([2, 7])
    assert shapes(call_for(tmp_path, "attention_mask=i64[4, 6]")) == alike([4, 6])
    assert set(call_for(tmp_path, "inputs_embeds=f32[1, 4, 16]").kwargs) == {"inputs_embeds"}
    assert "did you mean 'input_ids'" in one_line("run", tmp_path, "-i", "input_id=i64[1, 2]")
    assert "no size 's0'; the inputs have batch, length" in one_line("run", tmp_path, "--size", "s0=2")
    assert "does not run on input_ids[1, 99]" in one_line("run", tmp_path, "--size", "length=99")
    assert "GiB" in one_line("run", tmp_path, "--size", f"batch={10**15}")


def test_the_tokenizer_decides_which_keywords_there_are(tmp_path):
    saved(tmp_path)
    tokenizer = sys.modules["transformers"].BertTokenizer(model_input_names=["input_ids", "attention_mask"])
    tokenizer.save_pretrained(tmp_path)
    assert shapes(call_for(tmp_path)) == TOKENS


def test_every_command_takes_a_folder_and_is_quiet_off_a_terminal(tmp_path):
    model = saved(tmp_path)
    for command, expected in {"import": "@main(", "explain": "classifier", "bench --seconds 0.01": "agree"}.items():
        outcome = fxdnn(*command.split(), tmp_path)
        assert expected in output(outcome) and not outcome.err
    output(fxdnn("run", tmp_path, "-o", tmp_path / "results.pt"))
    torch.testing.assert_close(torch.load(tmp_path / "results.pt"), [model(**call_for(tmp_path).kwargs).logits])
    assert "nothing to reduce" in one_line("reduce", tmp_path, "-p", "fx-cse")
    assert "would destroy the input" in one_line("compile", tmp_path, "-o", tmp_path / "model.safetensors")


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in MODELS if name != "BartForSequenceClassification"])
def test_an_archive_takes_any_batch_and_length(tmp_path, name):
    saved(tmp_path, name)
    output(fxdnn("compile", tmp_path, "-o", tmp_path / "m.fxdnn"))
    loaded, is_text = load(tmp_path / "m.fxdnn"), "input_ids" in MODELS[name][1]
    for batch, length in [(1, 1), (1, 9), (3, 1), (5, 40)]:
        call = call_for(tmp_path, batch=batch, **({"length": length} if is_text else {}))
        if is_text:
            call.kwargs["attention_mask"][-1, length // 2 + 1 :] = 0
        with torch.no_grad():
            torch.testing.assert_close(loaded(**call.kwargs), call.eager()(), rtol=1e-4, atol=1e-5)


def test_progress_shows_on_a_terminal():
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    with redirect_stderr(Terminal()) as terminal:
        assert main(["run", "command_models:bare", "-i", "f32[5, 8]"]) == 0
    assert "tracing 00:00" in terminal.getvalue() and "compiling 00:00" in terminal.getvalue()


def test_a_folder_without_a_model_and_a_missing_transformers_get_one_line(tmp_path, monkeypatch):
    assert "is a folder without a model" in one_line("run", tmp_path)
    monkeypatch.setitem(sys.modules, "transformers", None)
    (tmp_path / "config.json").write_text("{}")
    for name in (tmp_path, "hf://owner/model"):
        assert "needs transformers, which is not installed" in one_line("bench", name)


def test_damaged_folders_get_one_line(tmp_path):
    saved(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    assert "cannot be loaded" in one_line("run", tmp_path)
    (tmp_path / "model.safetensors").unlink()
    assert "model.safetensors" in one_line("run", tmp_path)
    for settings, message in [
        ({"architectures": ["BertWithAnotherHead"]}, "is a BertWithAnotherHead, which transformers"),
        ({"architectures": ["pipeline"]}, "is a pipeline, which transformers"),
        ({"model_type": "unheard_of"}, "is a unheard_of, which transformers"),
        ({"quantization_config": {"quant_method": "gptq"}}, "is quantized for another library"),
    ]:
        configure(tmp_path, **settings)
        assert message in one_line("run", tmp_path)
    for text, message in [("[]", "holds no model"), ('{"editor": 1}', "holds no model"), ("{", "JSONDecodeError")]:
        (tmp_path / "config.json").write_text(text)
        assert message in one_line("run", tmp_path)


def test_weights_that_are_missing_are_named(tmp_path, capsys):
    saved(tmp_path)
    configure(tmp_path, architectures=["BertForQuestionAnswering"])
    call_for(tmp_path)
    assert "lacks 2 weight(s), such as qa_outputs.bias" in capsys.readouterr().err


def test_a_repositorys_own_code_never_runs(tmp_path):
    saved(tmp_path, "LlamaForCausalLM")
    mark = tmp_path / "ran"
    (tmp_path / "custom_generate").mkdir()
    for file in ("own.py", "custom_generate/generate.py"):
        (tmp_path / file).write_text(f"open({str(mark)!r}, 'w')")
    (tmp_path / "tokenizer_config.json").write_text('{"auto_map": {"AutoTokenizer": ["own.Tokenizer", null]}}')
    own = {"AutoConfig": "own.Config", "AutoModel": "own.Model", "AutoModelForCausalLM": "own.Model"}
    configure(tmp_path, auto_map=own, attn_implementation="flash_attention_2")
    assert call_for(tmp_path).model.config._attn_implementation == "sdpa"
    for settings in ({"num_hidden_layers": 2}, {"architectures": ["Model"]}, {"model_type": "own"}):
        configure(tmp_path, **settings)
        assert "needs code of its own, which fxdnn never runs" in one_line("run", tmp_path)
    assert not mark.exists()


def test_pickled_weights_load_only_if_they_are_plain_tensors(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    model = saved(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    assert call_for(tmp_path).model.classifier.weight.equal(model.classifier.weight)
    (tmp_path / "pytorch_model.bin").write_bytes(pickle.dumps(Touch(), protocol=2))
    assert "holds pickled objects" in one_line("run", tmp_path) and not (tmp_path / "ran").exists()


@pytest.mark.download
def test_a_missing_model_gets_one_line():
    assert "hf://google-bert/bert-base-uncasd " in one_line("run", "hf://google-bert/bert-base-uncasd")
    assert "must read like hf://OWNER/MODEL" in one_line("run", "hf://")


@pytest.mark.download
def test_the_manuals_archive_takes_what_the_tokenizer_returns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in "".join(snippets("docs/commands.md", "sh")).splitlines():
        if "hf://" in line:
            output(fxdnn(*shlex.split(line)[1:]))
    exec(*snippets("docs/commands.md", "python"), scope := {})
    model, tokenizer = sys.modules["transformers"].AutoModel.from_pretrained(scope["name"]), scope["tokenizer"]
    for texts in (["one"], ["a longer text " * 60, "short", ""]):
        batch = tokenizer(texts, padding=True, return_tensors="pt")
        torch.testing.assert_close(scope["model"](**batch), model(**batch), rtol=1e-4, atol=1e-4)
