"""`fxdnn.compile(model).generate` against eager's."""

import copy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
import torch
from generating import assert_generates_alike, cached, compilations, pair, prompt, tiny
from support import snippets
from torch.testing import assert_close

import fxdnn

transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.filterwarnings("error:.*runs eagerly")


@pytest.mark.parametrize(
    "name", ["Llama", "Qwen2", *(pytest.param(n, marks=pytest.mark.slow) for n in ("GPT2", "Mistral"))]
)
def test_two_programs_serve_every_length_batch_and_padding(name):
    fast, model = pair(name)
    before = compilations()
    assert_generates_alike(fast, model, input_ids=torch.tensor([[5, 6]]))
    for rows, length, tokens in (3, 9, 10), (2, 120, 20), (1, 128, 3):
        assert_generates_alike(fast, model, **prompt(rows, length), max_new_tokens=tokens)
    assert compilations() - before <= 2


@pytest.mark.slow
def test_a_window_keeps_no_more_memory_as_the_text_grows():
    got, _ = assert_generates_alike(*pair("Mistral"), **prompt(2, 4), max_new_tokens=270)
    assert got.cache.layers[0].keys.stride(1) == 128 * 8


@pytest.mark.slow
def test_a_prompt_of_one_token():
    assert_generates_alike(*pair("Llama"), max_new_tokens=4)


@pytest.mark.parametrize(
    "settings",
    [
        {"do_sample": True},
        {"do_sample": True, "temperature": 0.7, "top_k": 12, "top_p": 0.8, "repetition_penalty": 1.3},
        {"do_sample": True, "top_k": 12, "min_p": 0.2, "num_return_sequences": 2},
        {"do_sample": True, "top_k": 12, "top_p": 0.8, "output_scores": True},
        {"do_sample": True, "top_k": 0, "top_p": 0.9, "typical_p": 0.9},
        {"eos_token_id": list(range(3, 30))},
        {"eos_token_id": list(range(3, 60)), "min_new_tokens": 5, "output_scores": True},
        {"suppress_tokens": [4, 5, 70], "begin_suppress_tokens": list(range(40)), "no_repeat_ngram_size": 2},
        {"num_beams": 3, "num_return_sequences": 2},
        {"prefix_allowed_tokens_fn": lambda row, tokens: [3 + row, 4 + len(tokens)]},
        {"prefill_chunk_size": 3},
        {"logits_processor": [lambda tokens, scores: scores.flip(1)]},
        {"stopping_criteria": [lambda tokens, scores: tokens[:, -1] % 3 == 0], "eos_token_id": 2},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_settings_take_the_same_programs(settings):
    fast, model = pair("Llama")
    fast.generate(**prompt(1, 3), max_new_tokens=2)
    before = compilations()
    assert_generates_alike(fast, model, **prompt(2, 6), **settings)
    assert compilations() == before


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Llama", "Mistral"])
def test_guessed_tokens_are_taken_back(name):
    fast, model = pair(name)
    ids = torch.tensor([[5, 6, 7, 8, 9, 5, 6, 7, 3, 5, 6]])
    assert_generates_alike(fast, model, input_ids=ids, prompt_lookup_num_tokens=3, max_new_tokens=20)
    want = model.generate(ids, max_new_tokens=15)
    assert_close(fast.generate(ids, assistant_model=pair("Qwen2")[0], max_new_tokens=15), want)


@pytest.mark.slow
def test_embeddings_and_more_outputs():
    model = tiny("Llama", num_hidden_layers=1)
    settings = {"inputs_embeds": torch.randn(2, 4, 32), "output_hidden_states": True, "max_new_tokens": 3}
    assert_generates_alike(fxdnn.compile(model), model, **settings)


@pytest.mark.slow
def test_a_processor_that_calls_the_model_gets_a_cache_of_its_own():
    assert_generates_alike(*pair("Llama"), **prompt(1, 4), guidance_scale=1.5)


def test_an_unknown_argument_is_refused():
    with pytest.raises(ValueError, match="max_tokens"):
        pair("Llama")[0].generate(**prompt(1, 3), max_tokens=3)


@pytest.mark.parametrize("name", ["Llama", "Qwen2"])
def test_a_chat_goes_on_from_its_cache_and_can_branch(name):
    fast, model = pair(name)
    got, want = assert_generates_alike(fast, model, **prompt(1, 6))
    held, address = cached(got.cache), got.cache.layers[0].keys.data_ptr()
    kept, fork = [tensor.clone() for tensor in held], copy.deepcopy(got.cache)
    ids = torch.cat([got.sequences, torch.tensor([[7, 8, 9]])], 1)
    turn = model.generate(ids, past_key_values=want.cache, max_new_tokens=8)
    assert_close(fast.generate(ids, past_key_values=got.cache, max_new_tokens=8), turn)
    assert got.cache.layers[0].keys.data_ptr() == address
    assert_close(cached(got.cache), cached(want.cache))
    assert_close(model.generate(ids, past_key_values=fork, max_new_tokens=8), turn)
    ids = torch.cat([turn, turn[:, :2]], 1)
    assert_close(fast.generate(ids, cache=want.cache, max_new_tokens=4), model.generate(ids, max_new_tokens=4))
    if name == "Llama":
        got.cache.crop(3 - got.cache.get_seq_length())
        ids = torch.cat([ids[:, :3], torch.tensor([[11, 12]])], 1)
        assert_close(fast.generate(ids, cache=got.cache, max_new_tokens=4), model.generate(ids, max_new_tokens=4))
    assert_close(held, kept, rtol=0, atol=0)


class Streamer:
    def __init__(self, interrupt_at=None):
        self.seen, self.interrupt_at = [], interrupt_at

    def put(self, tokens):
        self.seen.append(tokens.tolist())
        if len(self.seen) == self.interrupt_at:
            raise KeyboardInterrupt

    def end(self):
        self.seen.append("end")


def test_a_streamer_sees_the_same_and_an_interrupt_leaves_the_same_cache():
    given, seen, caches = prompt(2, 5), [], []
    for model in pair("Llama"):
        model.generate(**given, streamer=(streamer := Streamer()), max_new_tokens=6)
        seen.append(streamer.seen)
        caches.append(transformers.DynamicCache())
        with pytest.raises(KeyboardInterrupt):
            model.generate(**given, streamer=Streamer(interrupt_at=4), cache=caches[-1], max_new_tokens=6)
    assert seen[0] == seen[1]
    assert_close(*map(cached, caches))


def test_a_weight_that_a_streamer_writes_counts_from_the_next_token():
    (fast, model), given = pair("Llama"), prompt(2, 5)

    class Negating(Streamer):
        def put(self, value):
            super().put(value)
            if len(self.seen) in (3, 6):
                model.lm_head.weight.neg_()

    got, want = (each.generate(**given, streamer=Negating(), max_new_tokens=8) for each in (fast, model))
    assert got.tolist() == want.tolist() != model.generate(**given, max_new_tokens=8).tolist()


def test_greedy_steps_make_no_plans_and_respect_a_ban():
    (fast, model), given = pair("Llama"), prompt(1, 5)
    given |= {"eos_token_id": int(model.generate(**given, max_new_tokens=3)[0, -1]), "min_new_tokens": 20}
    fast.generate(**given, max_new_tokens=30)
    before = fxdnn.cache_info()
    assert fast.generate(**given, max_new_tokens=30).tolist() == model.generate(**given, max_new_tokens=30).tolist()
    after = fxdnn.cache_info()
    assert (after.hits - before.hits, after.misses - before.misses) == (1, 1)


def test_a_narrow_cache_is_neither_copied_nor_written_by_pytorch():
    fast = fxdnn.compile(tiny("Llama", num_hidden_layers=4), precision="int8")
    fast.generate(**prompt(1, 5), max_new_tokens=3)
    rows = fast.explain().rows
    assert "PyTorch" not in {row.runs_on for row in rows}
    assert not [row for row in rows if row.result.startswith("f32") and ", 2, s" in row.result]


@pytest.mark.slow
def test_concurrent_calls_have_their_own_caches():
    model = tiny("Llama", num_hidden_layers=1)
    fast, prompts = fxdnn.compile(model), [prompt(1 + index % 2, 3 + index) for index in range(6)]
    with ThreadPoolExecutor(3) as pool:
        got = list(pool.map(lambda given: fast.generate(**given, max_new_tokens=20), prompts))
    assert_close(got, [model.generate(**given, max_new_tokens=20) for given in prompts])


@pytest.mark.slow
@pytest.mark.parametrize("length", [145, 160])
def test_positions_past_the_limit_raise_as_in_eager(length):
    for model in pair("GPT2"):
        with pytest.raises(IndexError):
            model.generate(**prompt(1, length), max_new_tokens=10)


@pytest.mark.slow
def test_changes_to_the_model_are_followed():
    model = tiny("Llama", num_hidden_layers=1)
    fast, given = fxdnn.compile(model), prompt(1, 5)
    assert_generates_alike(fast, model, **given)
    before = compilations()
    model.model.layers[0].mlp.up_proj.weight.data.mul_(-2)
    model.lm_head.weight = torch.nn.Parameter(torch.randn(64, 32))
    assert_generates_alike(fast, model, **given)
    assert compilations() == before
    model.model.layers[0].mlp.act_fn = torch.nn.Tanh()
    assert_generates_alike(fast, model, **given, max_new_tokens=1)
    model.double()
    assert_generates_alike(fast, model, **given, max_new_tokens=1)


@pytest.mark.slow
def test_t5_computes_its_encoder_and_the_keys_of_that_once():
    fast, model = pair("T5")
    before = compilations()
    for rows, length in (1, 7), (3, 12):
        assert_generates_alike(fast, model, **prompt(rows, length))
    assert_generates_alike(fast, model, **prompt(2, 5), num_beams=2)
    assert compilations() - before == 3
    main = next(op for op in fxdnn.last_executed_graph().ops if op.sym_name.data == "main")
    weights = str(main.arg_attrs)
    assert "EncDecAttention.q" in weights and "EncDecAttention.k" not in weights and "encoder.block" not in weights


@pytest.mark.slow
def test_t5_scores_labels():
    given = prompt(2, 5)
    assert_close(*(model(**given, labels=given["input_ids"][:, 1:].clone()).loss for model in pair("T5")))


def test_whisper():
    fast, model = pair("Whisper")
    before = compilations()
    for rows in 1, 2:
        sound = torch.randn(rows, 8, 20)
        assert_close(fast.generate(sound, max_new_tokens=12), model.generate(sound, max_new_tokens=12))
    assert compilations() - before <= 4
    usual = model.generate(sound, max_new_tokens=12)
    bans = {"suppress_tokens": usual[0, -1:].tolist(), "begin_suppress_tokens": usual[1, :1].tolist()}
    banned = model.generate(sound, max_new_tokens=12, min_new_tokens=5, **bans)
    assert not torch.equal(banned, usual)
    assert_close(fast.generate(sound, max_new_tokens=12, min_new_tokens=5, **bans), banned)


def test_a_step_of_whisper_leaves_nothing_to_pytorch():
    fast, _ = pair("Whisper")
    fast.generate(input_features=torch.randn(2, 8, 20), max_new_tokens=3, min_new_tokens=3)
    assert "PyTorch" not in {row.runs_on for row in fast.explain().rows}


def test_what_no_program_can_stand_for_is_announced():
    with pytest.warns(UserWarning, match="runs eagerly.*its cache is a StaticCache"):
        assert_generates_alike(*pair("Llama"), **prompt(1, 4), cache_implementation="static")
    model = tiny("Mamba")
    with pytest.warns(UserWarning, match="runs eagerly.*its cache has a LinearAttentionLayer"):
        ids = prompt(1, 4)["input_ids"]
        assert_close(fxdnn.compile(model).generate(ids, max_new_tokens=3), model.generate(ids, max_new_tokens=3))


@pytest.mark.slow
def test_a_hook_with_an_effect_runs_for_each_token():
    model, calls = tiny("Llama", num_hidden_layers=1), []
    model.model.norm.register_forward_hook(lambda *_: calls.append(1))
    with pytest.warns(UserWarning, match="runs eagerly.*it changes calls in each call"):
        fxdnn.compile(model).generate(**prompt(1, 4), max_new_tokens=5)
    assert len(calls) == 5


def test_a_mode_acts_while_it_is_on_and_no_longer():
    class Doubling(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            return result * 2 if function is torch.nn.functional.silu else result

    with pytest.warns(UserWarning, match="runs eagerly.*Doubling is on"), Doubling():
        assert_generates_alike(*pair("Llama"), **prompt(2, 4))
    with torch.device("cpu"):
        assert_generates_alike(*pair("Llama"), **prompt(2, 4))


def test_a_replaced_generate_runs_compiled_or_says_that_it_does_not(monkeypatch):
    (fast, model), given = pair("Llama"), prompt(2, 4)
    monkeypatch.setitem(vars(model), "generate", partial(model.generate, repetition_penalty=2.0))
    got, _ = assert_generates_alike(fast, model, **given)
    assert not got.cache.layers[0].keys.is_contiguous()
    monkeypatch.setitem(vars(model), "generate", tiny("Llama").generate)
    with pytest.warns(UserWarning, match="runs eagerly.*submodule that generates") as caught:
        fast.generate(**given, max_new_tokens=2)
    assert caught[-1].filename == __file__


@pytest.mark.slow
def test_a_plain_call_returns_a_cache_and_takes_it_back():
    ids, outputs = prompt(2, 5)["input_ids"], []
    for model in pair("Llama"):
        with torch.no_grad():
            first = model(ids)
            outputs.append([first.logits, model(ids[:, :3], past_key_values=first.cache).logits, *cached(first.cache)])
    assert_close(*outputs)
    fast = pair("Llama")[0]
    assert "attention" in str(fast.explain(profile=True))
    with pytest.raises(fxdnn.FxdnnError, match="use_cache=False"):
        fast.save("unwritten.fxdnn")


@pytest.mark.download
def test_the_page_gives_eagers_tokens():
    scope = {}
    first, *others = snippets("docs/decoding.md", "python")
    exec(first, scope)
    assert_close(scope["first"].sequences, scope["model"].generate(**scope["prompt"], max_new_tokens=20))
    for snippet in others:
        exec(snippet, scope)


SCRIPT = """
import sys, torch, fxdnn, generating
from fxdnn.generation import programs

traces, trace = [], programs.trace
programs.trace = lambda *args: traces.append(1) or trace(*args)
model = generating.tiny("Qwen2")
model.lm_head.weight.data.mul_(int(sys.argv[1]))
generating.assert_generates_alike(fxdnn.compile(model), model, **generating.prompt(*map(int, sys.argv[1:])))
print(len(traces), generating.compilations())
"""


@pytest.mark.slow
def test_a_later_process_neither_traces_nor_compiles(disk, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2] / "helpers"))
    runs = ([sys.executable, "-c", SCRIPT, *sizes] for sizes in (("1", "4"), ("2", "9")))
    assert [subprocess.check_output(run, text=True).split() for run in runs] == [["2", "2"], ["0", "0"]]
