"""A slice of `make conformance`: the ops that fxdnn computes itself, on one sample for each layout."""

import conformance
import pytest

SLICE = {
    "f32": ("nn.functional.conv2d", "nn.functional.max_pool2d", "nn.functional.layer_norm", "softmax", "matmul", "cat"),
    "bf16": ("nn.functional.linear", "nn.functional.gelu", "mean", "module.nn.GroupNorm"),
    "i64": ("sum", "clamp", "narrow", "where"),
}


@pytest.mark.parametrize("dtype", SLICE)
def test_pytorchs_samples(dtype):
    for name in SLICE[dtype]:
        outcomes = conformance.run_entry(name, samples=1, dtypes=[dtype])
        assert {outcome.verdict for outcome in outcomes} == {conformance.PASSED}, outcomes


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_a_wrong_result_is_a_failure_and_a_listed_pass_a_surprise(dtype, monkeypatch):
    monkeypatch.setattr("torch._dynamo.lookup_backend", lambda _: lambda graph, *_, **__: lambda x: (graph(x)[0] + 1,))
    outcomes = conformance.run_entry("nn.functional.gelu", samples=1, dtypes=[dtype])
    assert len(list(conformance.surprises(outcomes))) == len(conformance.LAYOUTS)
    monkeypatch.setattr(conformance, "KNOWN", {"planted": {"cases": ["nn.functional.gelu *"]}})
    assert not list(conformance.surprises(outcomes))
    assert list(conformance.surprises([outcomes[0]._replace(verdict=conformance.PASSED)]))
