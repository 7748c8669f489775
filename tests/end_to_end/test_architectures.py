"""Architectures from transformers, in small random configurations, against eager."""

import pytest
import torch
from architectures import ARCHITECTURES, build, tensors_of
from support import assert_same

import fxdnn

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("entry", ["backend", "compile"])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_matches_eager(name, entry):
    model, inputs = build(name)
    extra = {"use_cache": False} if entry == "compile" and getattr(model.config, "use_cache", False) else {}
    with torch.no_grad():
        if entry == "backend":
            compiled = torch.compile(model, backend="fxdnn")
        else:
            compiled = fxdnn.compile(model, (), inputs() | extra)
        for _ in range(2):
            given = inputs() | extra
            actual, expected = tensors_of(compiled(**given)), tensors_of(model(**given))
            assert fxdnn.last_executed_graph() is not None
            for got, want in zip(actual, expected, strict=True):
                assert (got - want).double().norm() <= 1e-4 * want.double().norm()
            assert_same(*([tensor.detach().zero_() for tensor in side] for side in (actual, expected)))
