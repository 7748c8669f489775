"""What the user's code sees of the key-value cache, and does to it, while a generation goes on."""

import weakref

import pytest
import torch
from generating import cached, pair, prompt, tiny
from torch.testing import assert_close

import fxdnn

transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.filterwarnings("error:.*runs eagerly")


def generated(model, given, act, **settings):
    """`act` gets the cache and the length of the text after each token."""
    cache, seen = transformers.DynamicCache(config=model.config), []

    def criterion(tokens, scores):
        seen.append(act(cache, tokens.shape[1]))
        return torch.zeros(len(tokens), dtype=torch.bool)

    settings |= {"max_new_tokens": 8, "output_logits": True, "return_dict_in_generate": True}
    output = model.generate(**given, cache=cache, stopping_criteria=[criterion], **settings)
    return output.sequences, output.logits, seen, cached(cache)


def read(cache, length):
    return cache.get_seq_length(), cached(cache)


def halve(cache, length):
    if length in (7, 8, 11, 13):
        cache.layers[1].values = cache.layers[1].values / 2


@pytest.mark.parametrize("name", ["Llama", "Qwen2"])
@pytest.mark.parametrize(("act", "beams"), [(read, 1), (halve, 1), (read, 2)])
def test_a_criterion_reads_or_changes_the_cache(name, act, beams):
    given = prompt(2, 5)
    assert_close(*(generated(model, given, act, num_beams=beams) for model in pair(name)), rtol=1e-4, atol=1e-4)


def test_a_search_of_the_users_keeps_the_branches_that_it_tried():
    def search(model, tokens, **_):
        cache, branches = model(tokens).cache, []
        for token in 5, 6, 7:
            model(torch.tensor([[token]]), cache=cache)
            branches.append(cached(cache))
            cache.crop(-1)
        return branches

    ids = prompt(1, 4)["input_ids"]
    branches = (model.generate(ids, custom_generate=search, max_new_tokens=1) for model in pair("Llama"))
    assert_close(*branches, rtol=1e-4, atol=1e-4)


def test_buffers_that_no_one_else_holds_are_used_again():
    fast, ids = pair("Llama")[0], prompt(2, 5)["input_ids"]
    cache = fast(ids).cache
    buffer = weakref.ref(cache.layers[0].keys._base)
    for change in lambda: cache.crop(-2), lambda: cache.reorder_cache(torch.tensor([1, 1])):
        change()
        fast(ids, cache=cache)
        assert cache.layers[0].keys._base is buffer()


def test_a_step_that_no_program_serves_runs_eagerly():
    def run(compile):
        model, calls = tiny("Llama", num_hidden_layers=1), []

        def hook_once(cache, length):
            if length == 9:
                model.model.norm.register_forward_hook(lambda *_: calls.append(1))

        return generated(compile(model), given, hook_once), calls

    given = prompt(2, 5)
    with pytest.warns(UserWarning, match="runs eagerly"):
        assert_close(run(fxdnn.compile), run(lambda model: model), rtol=1e-4, atol=1e-4)
