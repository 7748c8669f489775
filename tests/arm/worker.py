"""Runs on Arm. Reads the pickled name and arguments of one of its functions, and writes what that returns."""

import os
import pickle
import re
import sys
import traceback
import warnings

import llvmlite.binding as llvm
import torch
from arm_cases import parse

import fxdnn
from fxdnn.dialects import kernel, onednn
from fxdnn.dialects.support.types import tensor
from fxdnn.options import Options
from fxdnn.pipeline import run_pipeline
from fxdnn.programs import runnable_copy
from fxdnn.runtime.executor.program import Program
from fxdnn.runtime.jit.compiler import host_isa
from fxdnn.runtime.onednn import primitives
from fxdnn.runtime.onednn.descriptors import OpDescriptor


def describe():
    return host_isa().name, llvm.get_host_cpu_name()


def _implementation(op):
    return primitives.describe(OpDescriptor.of(op, tensor, torch.get_num_threads())).implementation


def run_module(text, calls, options):
    """The results of each call, and the names of the lowered ops, their implementations and the NEON intrinsics."""
    module = parse(text)
    run_pipeline(module, Options(**options))
    runnable = runnable_copy(module)
    code = "".join(op.assembly for op in runnable.ops if isinstance(op, kernel.NativeOp))
    names = {op.name for op in module.walk()} | set(re.findall(r"llvm\.aarch64\.neon\.(\w+)", code))
    natives = (op for op in module.walk() if isinstance(op, onednn.PrimitiveOp) and op.name != "onednn.concat")
    names |= {f"{op.name} {_implementation(op)}" for op in natives}
    program = Program(runnable, "main")
    return [program(arguments) for arguments in calls], names


def run_model(model, inputs):
    """For each input, what the compiled model gives and what eager does here. Also where each op ran."""
    compiled = fxdnn.compile(model, (inputs[0],))
    with torch.no_grad():
        results = [(compiled(x), model(x)) for x in inputs]
    return results, [(row.op, row.runs_on, row.implementation) for row in compiled.explain().rows]


def serve():
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Libraries print.
    warnings.simplefilter("error", UserWarning)
    while sys.stdin.buffer.peek():
        name, arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = None, globals()[name](*arguments)
        except Exception:
            answer = traceback.format_exc(), None
        answers.write(pickle.dumps(answer))
        answers.flush()


if __name__ == "__main__":
    serve()
