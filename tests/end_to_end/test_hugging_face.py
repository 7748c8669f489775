"""Pipelines and sentence-transformers on a compiled model, and the page about them."""

import json
import os
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from support import run_script, snippets
from torch.testing import assert_close

import fxdnn

pytestmark = [pytest.mark.download, pytest.mark.filterwarnings("error:.*(runs eagerly|no gradients)")]
PAGE, EMBEDDER = "docs/hugging-face.md", "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    "Good.",
    "Two hours that I will never get back.",
    "It is neither here nor there, and I do not know what to make of it.",
    "So so",
    "A film about a film, which some will like and some will not.",
    "",
    "The market fell sharply today.",
    "Fine, I suppose, if it rains and there is nothing else to do all afternoon.",
]


def counts():
    info = fxdnn.cache_info()
    return info.compilations + info.reused, info.hits + info.misses


def scores(results):
    return [{item["label"]: item["score"] for item in result} for result in results]


@pytest.mark.parametrize("first", [1, 8])
def test_a_pipeline_gives_eagers_scores_and_compiles_only_in_its_first_call(first):
    from transformers import AutoModelForSequenceClassification, pipeline

    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    model = AutoModelForSequenceClassification.from_pretrained(name)
    fast, eager = (
        pipeline("text-classification", m, tokenizer=name, top_k=None) for m in (fxdnn.compile(model), model)
    )
    fast(TEXTS[:first], batch_size=first)
    compilations, calls = counts()
    for size in range(1, 9):
        got, want = (scores(classify(TEXTS, batch_size=size)) for classify in (fast, eager))
        assert_close(got, want, rtol=1e-4, atol=1e-6)
        calls += -(-len(TEXTS) // size)
        assert counts() == (compilations, calls)


def test_the_pages_pipeline(capsys):
    exec(snippets(PAGE, "python")[0], {})
    printed = capsys.readouterr().out
    assert printed.index("POSITIVE") < printed.index("NEGATIVE")


def test_sentence_transformers_whole_and_in_part():
    from sentence_transformers import SentenceTransformer

    exec(snippets(PAGE, "python")[1], scope := {})
    whole, model = scope["model"], SentenceTransformer(EMBEDDER, device="cpu")
    expected, (compilations, calls) = model.encode(TEXTS), counts()
    for size in (1, 3):
        assert_close(whole.encode(TEXTS, batch_size=size), expected, rtol=1e-4, atol=1e-5)
    assert counts() == (compilations, calls + 8 + 3)
    model[0].model = fxdnn.compile(model[0].model)
    assert_close(model.encode(TEXTS), expected, rtol=1e-4, atol=1e-5)
    assert counts()[1] == calls + 12


def test_a_cross_encoder_that_several_threads_call_first():
    from sentence_transformers import CrossEncoder

    model = CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2", device="cpu")
    pairs, calls = [("Is the film good?", text) for text in TEXTS[:3]], counts()[1]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(fxdnn.compile(model).predict, [pairs] * 3))
    assert_close(results, [model.predict(pairs)] * 3, rtol=1e-4, atol=1e-4)
    assert counts()[1] == calls + 3


def test_a_batch_encoding_as_the_example_and_another_set_of_keywords():
    from transformers import BatchEncoding, BertConfig, BertModel

    def batch(*shape):
        return BatchEncoding({"input_ids": torch.randint(50, shape), "attention_mask": torch.ones(shape).long()})

    model = BertModel(BertConfig(vocab_size=50, hidden_size=24, num_hidden_layers=1, intermediate_size=32)).eval()
    fast = fxdnn.compile(model, batch(2, 5), dynamic_shapes=True)
    for keywords, more in (({}, 0), ({"return_dict": True, "output_hidden_states": True}, 1)):
        given, before = batch(3, 7), counts()[0]
        got, want = fast(**given, **keywords), model(**given, **keywords)
        assert type(got) is type(want) and counts()[0] - before == more
        assert_close(dict(got), dict(want))


def test_a_compiled_model_generates_and_is_saved_as_the_model(tmp_path):
    from transformers import AutoConfig, GPT2Config, GPT2LMHeadModel

    config = GPT2Config(n_layer=1, n_embd=24, vocab_size=50, bos_token_id=0, eos_token_id=0)
    model, ids = GPT2LMHeadModel(config).eval(), torch.randint(1, 50, (2, 4))
    fast = fxdnn.compile(model)
    assert_close(fast.generate(ids, max_new_tokens=3), model.generate(ids, max_new_tokens=3))
    fast.save_pretrained(tmp_path)
    assert AutoConfig.from_pretrained(tmp_path).architectures == ["GPT2LMHeadModel"]


def test_other_models_import_neither_library(tmp_path):
    run_script(f"""
import sys, torch, fxdnn
fast, x = fxdnn.compile(torch.nn.Linear(2, 2)).eval(), torch.ones(3, 2)
fast(x)
fast.save({str(tmp_path / "m.fxdnn")!r})
fxdnn.load({str(tmp_path / "m.fxdnn")!r})(x)
assert not sys.modules.keys() & {{"transformers", "sentence_transformers"}}
import transformers
""")


def test_the_pages_server(tmp_path):
    from sentence_transformers import SentenceTransformer

    for name, text in zip(("build.py", "app.py"), snippets(PAGE, "python")[2:], strict=True):
        (tmp_path / name).write_text(text)
    *steps, serve = snippets(PAGE, "sh")[0].splitlines()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    where = {"shell": True, "cwd": tmp_path, "env": os.environ | {"PATH": path}}
    for step in steps:
        subprocess.run(step, check=True, **where)
    model = SentenceTransformer(EMBEDDER, device="cpu")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, number = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
        serve = serve.replace("127.0.0.1:8000", f"fd://{number}").replace("gunicorn", f"{sys.executable} -m gunicorn")
        server = subprocess.Popen(f"exec env {serve} --timeout 0", pass_fds=[number], **where)

    def post(body):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, body.encode()) as answer:
            return torch.tensor(json.load(answer))

    try:
        for texts in (TEXTS, TEXTS[:1], ["word " * 1000]):
            assert_close(post(json.dumps(texts)), model.encode(texts, convert_to_tensor=True), rtol=1e-4, atol=1e-5)
        for bad in ("{", "[1]", "[]"):
            with pytest.raises(urllib.error.HTTPError, match="400"):
                post(bad)
    finally:
        server.terminate()
        server.wait()
