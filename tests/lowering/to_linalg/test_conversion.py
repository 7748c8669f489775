"""What can be checked of `fx-to-linalg` without another compiler. test_upstream_tools.py checks the numbers."""

import pytest
from kernel_support import source
from linalg_programs import PROGRAMS, converted, imported
from support import parse, run_passes
from xdsl.utils.exceptions import PassFailedException

from fxdnn.dialects.fx import POINTWISE
from fxdnn.dialects.pointwise import FUNCTIONS
from fxdnn.lowering.to_linalg import pointwise

OWN = [name for name, op in POINTWISE.items() if op.name.startswith("fx.")]
UPSTREAM = {"builtin", "func", "linalg", "tensor", "arith", "math", "scf"}


def assert_is_upstream(text):
    assert {op.dialect_name() for op in parse(text).walk()} <= UPSTREAM
    assert "!fx." not in text and "#fx." not in text


@pytest.mark.parametrize("name", ["integers", "writes", "lookups", "convolutions", "pooling", "attention", "lstm"])
def test_only_upstream_dialects_are_left(name):
    model, calls = PROGRAMS[name]()
    module, weights = imported(model, calls)
    assert_is_upstream(text := converted(module))
    assert len(next(iter(parse(text).ops)).args) == len(weights) + len(calls[0])


def every_function():
    lines = []
    for name in OWN:
        function = FUNCTIONS[name]
        given = "%x" if "f32" in function.dtypes else "%b"
        operands = ", ".join("%b" if parameter == "condition" else given for parameter in function.parameters)
        lines.append(f"out_{name} = {name}({operands}) : {'bool' if function.predicate or given == '%b' else 'f32'}[4]")
    return source({"x": "f32[4]", "b": "bool[4]"}, *lines)


def test_every_pointwise_function_converts():
    assert_is_upstream(text := converted(every_function()))
    assert text.count("linalg.generic") == len(OWN)


def test_vector_code_with_branches_and_loops_converts(monkeypatch):
    """The table's code for `exp` and `sin` has them, as another package's may."""
    monkeypatch.setattr(pointwise, "code_of", lambda name, dtype: FUNCTIONS[name].emit)
    assert_is_upstream(text := converted(every_function()))
    assert "scf.if" in text and "math.exp" not in text


def test_lowered_ir_is_refused():
    lowered = run_passes(source({"x": "f32[4, 4]"}, "out = matmul(%x, %x) : f32[4, 4]"), "lower-to-onednn")
    with pytest.raises(PassFailedException, match=r"cannot convert onednn\.matmul.*convert an earlier stage"):
        converted(lowered)
