"""Makes a module of any stage ready to run."""

from __future__ import annotations

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from fxdnn.dialects.functions import MAIN
from fxdnn.extensions import load_torch_modules
from fxdnn.lowering.codegen.to_llvm import KernelToLlvm
from fxdnn.runtime.executor.program import Program
from fxdnn.runtime.jit.compiler import host_lanes


def program_of(module: ModuleOp, function: str = MAIN) -> Program:
    """A program for a module at any stage. It works on a copy, so later edits of the module do not reach it."""
    load_torch_modules()
    runnable = module.clone()
    KernelToLlvm(lanes=host_lanes()).apply(Context(), runnable)
    return Program(runnable, function)
