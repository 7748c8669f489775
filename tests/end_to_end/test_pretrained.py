from collections import Counter

import pytest
import torch
from models import both_entry_points, profiled

import fxdnn

pytestmark = pytest.mark.download


def load(name):
    import transformers

    if "resnet" in name:
        return transformers.AutoModelForImageClassification.from_pretrained(name).eval(), torch.randn(1, 3, 224, 224)
    return transformers.AutoModel.from_pretrained(name, use_cache=False).eval(), torch.randint(1000, 9000, (1, 128))


@both_entry_points
@pytest.mark.parametrize(
    ("name", "repeats"),
    [("microsoft/resnet-50", 4), ("google-bert/bert-base-uncased", 11), ("openai-community/gpt2", 11)],
)
def test_matches_eager_with_shared_layers_and_no_aten_compute(build, name, repeats):
    model, x = load(name)
    compiled = build(model, (x,))
    with torch.no_grad():
        actual, expected = compiled(x), model(x)
    assert type(actual) is type(expected) and actual.keys() == expected.keys()
    for got, want in zip(actual.values(), expected.values(), strict=True):
        assert (got - want).norm() / want.norm() < 1e-4 and got.stride() == want.stride()
    calls = Counter(str(op.callee) for op in fxdnn.last_executed_graph().walk() if op.name == "func.call")
    assert max(calls.values()) >= repeats
    assert not [op for op in profiled(compiled, x) if op.startswith("aten::")]
