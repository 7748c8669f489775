"""Tiny random models of transformers, and the comparison of their generations with eager's."""

from functools import cache

import pytest
import torch
from torch.testing import assert_close

import fxdnn

TOKENS = {"vocab_size": 64, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": None}
DECODER = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4, "num_key_value_heads": 2}
DECODER |= {"num_hidden_layers": 2, "initializer_range": 0.2}
WHISPER = {f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in (("layers", 2), ("ffn_dim", 24))}
WHISPER |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "d_model": 16, "init_std": 0.3}
WHISPER |= {"num_mel_bins": 8, "max_source_positions": 10, "begin_suppress_tokens": [5], "suppress_tokens": [7, 9]}
SETTINGS = {
    "Llama": DECODER,
    "Qwen2": DECODER | {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1},
    "Mistral": DECODER | {"sliding_window": 6},
    "GPT2": {"n_layer": 2, "n_embd": 24, "n_head": 2, "n_positions": 150, "initializer_range": 0.2},
    "T5": {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": 0},
    "Whisper": WHISPER | {"decoder_start_token_id": 1, "eos_token_id": 2},
    "Mamba": {"hidden_size": 16, "state_size": 4, "num_hidden_layers": 1},
}
HEADS = {"GPT2": "LMHeadModel", "T5": "ForConditionalGeneration", "Whisper": "ForConditionalGeneration"}


def tiny(name, **changes):
    transformers = pytest.importorskip("transformers")
    config = getattr(transformers, f"{name}Config")(**TOKENS | SETTINGS[name] | changes)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return getattr(transformers, name + HEADS.get(name, "ForCausalLM"))(config).eval()


@cache
def pair(name):
    """A compiled model and the model, which tests share and leave as they are."""
    return fxdnn.compile(model := tiny(name)), model


def prompt(rows, length):
    """Each row but the first has more padding on its left."""
    mask = torch.arange(length) >= torch.arange(rows).clamp(max=length - 1)[:, None]
    return {"input_ids": torch.randint(3, 64, (rows, length)) * mask, "attention_mask": mask.long()}


def cached(cache):
    return [tensor for layer in cache for tensor in layer if tensor is not None]


def assert_generates_alike(fast, model, **settings):
    """Compares the tokens, the logits, the cache and the state of the generator. Returns both outputs."""
    settings = {"max_new_tokens": 10, "output_logits": True, "return_dict_in_generate": True} | settings
    outputs, states = [], []
    for candidate in fast, model:
        torch.manual_seed(1)
        outputs.append(candidate.generate(**settings))
        states.append(torch.get_rng_state())
    got, want = outputs
    assert type(got) is type(want) and got.keys() == want.keys() and type(got.cache) is type(want.cache)
    assert got.sequences.tolist() == want.sequences.tolist() and torch.equal(*states)
    for name in want.keys() - {"cache"}:
        assert_close(got[name], want[name], rtol=1e-4, atol=1e-4)
    if want.cache is not None and hasattr(want.cache, "__iter__"):
        assert_close(cached(got.cache), cached(want.cache), rtol=1e-4, atol=1e-4)
    return outputs


def compilations():
    return fxdnn.cache_info().compilations
