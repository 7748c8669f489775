"""`generate()` on a compiled `forward` gives eager's tokens, with a fixed number of graphs."""

import copy
from collections import Counter

import pytest
import torch
from models import op_counts

import fxdnn
from fxdnn.backend import backend


def tiny_llama():
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "vocab_size": 64}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=4, num_key_value_heads=2, initializer_range=0.2)
    return transformers.LlamaForCausalLM(config).eval()


def compiled(model):
    """A twin with a compiled `forward`, and the list of its graphs."""
    twin, graphs = copy.copy(model), []
    twin.forward = torch.compile(twin.forward, backend=lambda *args: graphs.append(args[0]) or backend(*args))
    return twin, graphs


def assert_generates_alike(twin, model, prompt, mask, tokens=20, **settings):
    settings |= {"max_new_tokens": tokens, "eos_token_id": None, "pad_token_id": 0, "attention_mask": mask}
    outputs = []
    for candidate in twin, model:
        torch.manual_seed(1)
        outputs.append(candidate.generate(prompt, output_logits=True, return_dict_in_generate=True, **settings))
    assert outputs[0].sequences.tolist() == outputs[1].sequences.tolist()
    got, want = (torch.stack(output.logits) for output in outputs)
    assert (got - want).norm() / want.norm() < 1e-4


def kernels(graph):
    return Counter(op.name for op in graph.ops if op.dialect_name() == "kernel")


def test_a_padded_batch_of_grouped_heads_greedy_sampled_and_in_beams():
    model = tiny_llama()
    (twin, graphs), prompt = compiled(model), torch.randint(3, 64, (2, 7))
    mask = torch.arange(7) >= torch.tensor([[3], [0]])
    for do_sample in False, True:
        assert_generates_alike(twin, model, prompt, mask.long(), do_sample=do_sample)
    assert_generates_alike(twin, model, prompt[:1], mask[:1].long(), num_beams=2)
    graph = fxdnn.last_executed_graph()
    assert len(graphs) == 3 and kernels(graph)["kernel.row_attention"] == 1
    # Nothing with the cache's length has as many heads as the queries: no keys are repeated.
    results = (type for op in graph.walk() if op.name == "kernel.launch" for type in op.result_types)
    assert {type.shape[1] for type in results if type.rank >= 4 and type.shape[-1] == 8 and type.dense().symbols} == {2}
    rotary = [op for op in graph.ops if op.name == "kernel.loop" and any(m.name == "fx.neg" for m in op.members)]
    assert [Counter(m.name for m in op.members) for op in rotary] == [{"fx.neg": 1, "fx.mul": 4, "fx.add": 2}] * 2


def test_many_inputs_of_one_shape_share_symbols_until_they_differ():
    function = torch.compile(lambda *parts: [part.tanh() for part in parts], backend="fxdnn")
    for lengths, symbols in ((3, 3, 3, 3), 0), ((5, 5, 5, 5), 1), ((6, 6, 6, 6), 1), ((6, 6, 7, 6), 4):
        parts = [torch.randn(length, 2) for length in lengths]
        torch.testing.assert_close(function(*parts), [part.tanh() for part in parts])
        main = next(op for op in fxdnn.last_executed_graph().ops if op.sym_name.data == "main")
        assert len({name for type in main.function_type.outputs for name in type.symbols}) == symbols


def test_sizes_with_ranges_of_their_own_are_not_tied():
    parts = [torch.randn(5, 2) for _ in range(4)]
    for index, part in enumerate(parts):
        torch._dynamo.mark_dynamic(part, 0, min=2, max=10 + index)
    function = torch.compile(lambda *parts: [part.tanh() for part in parts], backend="fxdnn")
    torch.testing.assert_close(function(*parts), [part.tanh() for part in parts])


@pytest.mark.download
@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def test_a_pretrained_model_gives_eagers_tokens(name):
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()
    prompt = transformers.AutoTokenizer.from_pretrained(name)("The three primary colours are", return_tensors="pt")
    twin, graphs = compiled(model)
    assert_generates_alike(twin, model, prompt.input_ids, prompt.attention_mask, tokens=40)
    assert len(graphs) == 3 and not op_counts(fxdnn.last_executed_graph())["fx.call"]
