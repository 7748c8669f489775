"""transformers' encoders skip their padding, through each entry point."""

import pytest
import torch
from encoders import batches, mean_of_real

import fxdnn

pytestmark = pytest.mark.download
SIZES = {"vocab_size": 50, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
TASKS = {"states": "AutoModel", "pooled": "AutoModel", "classes": "AutoModelForSequenceClassification"}


class Outputs(torch.nn.Module):
    def __init__(self, family, task, attention):
        import transformers

        super().__init__()
        inner = {"hidden_dim" if family == "distilbert" else "intermediate_size": 64}
        config = transformers.AutoConfig.for_model(family, initializer_range=0.3, **SIZES, **inner)
        self.model = getattr(transformers, TASKS[task]).from_config(config, attn_implementation=attention)
        self.task = task

    def forward(self, ids, mask):
        outputs = self.model(input_ids=ids, attention_mask=mask).to_tuple()
        return (mean_of_real(outputs[0], mask),) if self.task == "pooled" else outputs


@pytest.mark.parametrize(
    ("family", "task", "attention", "entry"),
    [
        ("bert", "states", "sdpa", "no example"),
        ("bert", "classes", "eager", "torch.compile"),
        ("bert", "pooled", "sdpa", "saved"),
        ("distilbert", "states", "eager", "saved"),
        ("distilbert", "classes", "sdpa", "no example"),
        ("roberta", "pooled", "sdpa", "torch.compile"),
        ("roberta", "classes", "sdpa", "no example"),
        ("mpnet", "pooled", "eager", "no example"),
    ],
)
@torch.no_grad()
def test_it_matches_eager_at_real_positions(family, task, attention, entry, tmp_path):
    torch.manual_seed(0)
    model, inputs = Outputs(family, task, attention).eval(), batches() + batches(3, 20)
    if entry == "torch.compile":
        torch.compiler.reset()
        compiled = torch.compile(model, backend="fxdnn", dynamic=True, options={"skip_padding": True})
    else:
        compiled = fxdnn.compile(model, skip_padding=True)
    compiled(*inputs[0])
    if entry == "saved":
        compiled.save(tmp_path / "m.fxdnn")
        compiled = fxdnn.load(tmp_path / "m.fxdnn")
    for ids, mask in inputs:
        for actual, expected in zip(compiled(ids, mask), model(ids, mask), strict=True):
            expected = expected * mask[..., None] if expected.dim() == 3 else expected
            torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
    assert "fx.packed_attention" in str(fxdnn.last_executed_graph())
