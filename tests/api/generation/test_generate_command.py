"""`fxdnn generate`."""

import io
import re

import pytest
from generating import tiny

from fxdnn.tools.cli.main import main

transformers = pytest.importorskip("transformers")
TEMPLATE = "{% for turn in messages %}{{ 'w7' if turn.role == 'user' else 'w8' }} {{ turn.content }} {% endfor %}w9"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = Tokenizer(models.WordLevel({f"w{index}": index for index in range(64)}, unk_token="w0"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, chat_template=TEMPLATE)
    model, folder = tiny("Llama", num_hidden_layers=1, max_position_embeddings=12), tmp_path_factory.mktemp("model")
    for part in model, tokenizer:
        part.save_pretrained(folder)
    return str(folder), model, tokenizer


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "seen"), [(["--system", "w3"], "w8 w3 w7 w4 w5 w9"), (["--raw"], "w4 w5")], ids=["chat", "raw"]
)
def test_it_prints_eagers_answer_up_to_the_limit_and_the_rate(saved, capsys, monkeypatch, flags, seen):
    folder, model, tokenizer = saved
    monkeypatch.setattr("sys.stdin", io.StringIO("\ufeffw4 w5\r\n"))
    assert main(["generate", folder, "-", *flags]) == 0
    ids, (out, err) = tokenizer(seen, return_tensors="pt").input_ids, capsys.readouterr()
    answer = model.generate(ids, max_length=12)[0, ids.shape[1] :]
    assert out == tokenizer.decode(answer) + "\n"
    assert re.search(rf"prompt of {ids.shape[1]} tokens in .* s; {len(answer)} new token\(s\) at .* tokens/s\n$", err)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([" "], "the prompt is empty"),
        (["w3 " * 12], "the prompt has 14 tokens, and the model takes 12"),
        (["w3", "--raw", "--system", "w4"], "--system needs a chat template"),
        (["w3", "--temperature", "0", "--top-k", "3"], "would do nothing"),
    ],
)
def test_bad_arguments_are_refused(saved, capsys, arguments, cause):
    assert main(["generate", saved[0], *arguments]) == 1
    assert cause in capsys.readouterr().err


def test_a_model_that_cannot_answer_is_refused(tmp_path, capsys):
    model = tiny("GPT2")
    for part, cause in (model, "tokenizer"), (model.transformer, "does not generate from text"):
        part.save_pretrained(tmp_path / cause)
        assert main(["generate", str(tmp_path / cause), "Hello"]) == 1
        assert cause in capsys.readouterr().err.rpartition(cause + " ")[2]
