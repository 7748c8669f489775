"""Helpers that the tests share."""

import os
import re
import subprocess
import sys
from pathlib import Path

import torch
from xdsl.context import Context
from xdsl.parser import Parser
from xdsl.passes import PassPipeline
from xdsl.universe import Universe

from fxdnn.dialects.functions import MAIN, functions, hints
from fxdnn.dialects.support.sizes import evaluate
from fxdnn.dialects.support.types import ScalarType
from fxdnn.runtime.tensors import empty
from fxdnn.tools.cli.comparing import TOLERANCES

ROOT = Path(__file__).parents[2]
UNIVERSE = Universe.get_multiverse()
TOLERANCE = TOLERANCES | {torch.bfloat16: 3e-2, torch.float16: 3e-3}
"""Tighter in 16 bits: a test's few ops round less often than a whole program."""


def run_script(script, **variables):
    """Its output. It runs in a new process, and may import the helpers and the tests."""
    folders = sorted({str(path.parent) for path in (ROOT / "tests").rglob("*.py")} - {str(ROOT / "tests" / "fuzz")})
    environment = os.environ | variables | {"PYTHONPATH": os.pathsep.join(folders)}
    return subprocess.check_output([sys.executable, "-c", script], env=environment)


def run_with_isa(isa, script):
    """In a new process, since oneDNN reads its limit once."""
    run_script(script, ONEDNN_MAX_CPU_ISA=isa)


def snippets(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert found
    return found


def context():
    ctx = Context()
    for name, load in UNIVERSE.all_dialects.items():
        ctx.register_dialect(name, load)
    return ctx


def parse(text):
    module = Parser(context(), text).parse_module()
    module.verify()
    return module


def run_passes(module, spec):
    PassPipeline.parse_spec(UNIVERSE.all_passes, spec, lambda _, m, __: m.verify()).apply(context(), module)
    return module


def seeded_arguments(module, function=MAIN, seed=0):
    """Floats are normal, but positive where the argument's name starts with `var` or `pos`. Integers are 0 or 1."""
    generator, sizes = torch.Generator().manual_seed(seed), hints(module)
    values = []
    for arg in functions(module)[function].args:
        if isinstance(arg.type, ScalarType):
            values.append(evaluate(arg.type.data, sizes))
            continue
        value = empty(arg.type.bound(sizes))
        memory = value.as_strided((value.untyped_storage().nbytes() // value.itemsize,), (1,))
        numbers = torch.randn(memory.shape, generator=generator)
        if (arg.name_hint or "").startswith(("var", "pos")):
            numbers = numbers.abs() + 0.5
        memory.copy_(numbers if value.is_floating_point() else numbers > 0)
        values.append(value)
    return values


def assert_same(actual, expected):
    """Compares two flat lists as a caller would: values, dtypes, shapes, strides, and which share memory."""
    for got, want in zip(actual, expected, strict=True):
        if not isinstance(want, torch.Tensor):
            assert type(got) is type(want) and got == want
            continue
        tolerance = TOLERANCE.get(want.dtype, 0)
        torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)
        assert _steps(got) == _steps(want), f"strides {got.stride()}, expected {want.stride()}"
    assert _sharing(actual) == _sharing(expected), "the tensors share memory differently"


def _steps(tensor):
    return [step for step, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1 and tensor.numel()]


def _sharing(values):
    dense = [v for v in values if isinstance(v, torch.Tensor) and v.layout == torch.strided and v.numel()]
    storages = [tensor.untyped_storage().data_ptr() for tensor in dense]
    return [storages.index(storage) for storage in storages]


def observe(run, module, function=MAIN):
    """The results of `run(module, *arguments)` on seeded arguments, and those arguments afterwards."""
    arguments = seeded_arguments(module, function)
    torch.manual_seed(0)
    return [*run(module, *arguments, function=function), *arguments]
