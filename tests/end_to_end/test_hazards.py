"""Small programs, each modelled on a failure that was reported against another compiler."""

import pytest
import torch
from hazard_programs import BETWEEN_CALLS, CASES
from models import through_backend, through_compile
from support import assert_same
from torch.utils import _pytree as pytree


def calls(name, wrap):
    """What a caller sees after each call."""
    torch.manual_seed(0)
    model, inputs = CASES[name]()
    call, outputs = wrap(model, inputs), None
    for step in (None, BETWEEN_CALLS[name]) if name in BETWEEN_CALLS else (None,):
        inputs = step(model, inputs, outputs) if step else inputs
        torch.manual_seed(1)
        outputs = call(*inputs)
        yield pytree.tree_leaves((outputs, inputs))


@pytest.mark.parametrize(
    ("build", "opt_level"), [(through_backend, 2), (through_compile, 0), (through_compile, 1), (through_compile, 2)]
)
@pytest.mark.parametrize("name", CASES)
def test_matches_eager(name, build, opt_level):
    options = {"opt_level": opt_level}
    if name == "sizes_change_between_calls" and build is through_compile:
        options["dynamic_shapes"] = ({0: torch.export.Dim("batch"), 1: torch.export.Dim("length")},)
    with torch.no_grad(), torch._dynamo.config.patch(allow_rnn=True):
        expected = calls(name, lambda model, _: model)
        actual = calls(name, lambda model, inputs: build(model, inputs, **options))
        for got, want in zip(actual, expected, strict=True):
            assert_same(got, want)
