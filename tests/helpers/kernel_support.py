"""Builds one generated kernel from a few fx ops, with exactly the layouts that a test names."""

import torch
from support import TOLERANCE, parse, run_passes
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block

from fxdnn.dialects import fx
from fxdnn.dialects.functions import functions, make_function, returned
from fxdnn.dialects.kernel.isa import ISAS
from fxdnn.dialects.support.types import tensor
from fxdnn.lowering.to_kernel.launch import launch
from fxdnn.runtime.jit.compiler import host_lanes
from fxdnn.runtime.reference.interpreter import interpret


def source(arguments, *lines):
    """`@main` from `{"x": "f32[2, 3]"}` and lines like `y = relu(%x) : f32[2, 3]`. It returns what is named out*."""

    def wrapped(text):
        return f"!fx.tensor<{text}>"

    body, results = [], {}
    for line in lines:
        name, _, rest = line.partition(" = ")
        call, _, type = rest.rpartition(" : ")
        body.append(f"%{name} = fx.{call} : {wrapped(type)}")
        if name.startswith("out"):
            results[f"%{name}"] = wrapped(type)
    parameters = ", ".join(f"%{name}: {wrapped(type)}" for name, type in arguments.items())
    types = ", ".join(results.values())
    body.append(f"func.return {', '.join(results)} : {types}")
    return parse(f"func.func @main({parameters}) -> ({types}) {{\n" + "\n".join(body) + "\n}")


def as_kernel(module):
    """A module whose `@main` does the same in one launch."""
    old = functions(module)["main"].body.block
    group = fx.fused("loop", list(old.ops)[:-1], returned(old))
    result, block = ModuleOp([]), Block(arg_types=old.arg_types)
    call = launch(result, group, [block.args[v.index] for v in group.operands], [tensor(v) for v in group.results])
    group.operands = []
    block.add_op(call)
    result.body.block.add_op(make_function("main", block, call.results))
    return result


def as_native(module, lanes=None):
    return run_passes(as_kernel(module), f"kernel-to-llvm{{lanes={lanes or host_lanes()}}}")


def assert_matches(native, reference, *arguments, exact=False):
    for got, want in zip(interpret(native, *arguments), interpret(reference, *arguments), strict=True):
        tolerance = 0 if exact else TOLERANCE.get(want.dtype, 0) / 4
        torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)


def generate_for(monkeypatch, lanes):
    """Makes compiled models schedule and generate their kernels as on a CPU with so many lanes."""
    isa = next(isa for isa in ISAS.values() if isa.lanes == lanes)
    monkeypatch.setattr("fxdnn.runtime.jit.compiler.host_isa", lambda: isa)
