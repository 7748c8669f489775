"""Makes a module of any stage ready to run."""

from __future__ import annotations

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.rewriter import Rewriter

from fxdnn.dialects import vec
from fxdnn.dialects.functions import MAIN
from fxdnn.extensions import load_torch_modules
from fxdnn.lowering.bufferize.bufferize import Bufferize
from fxdnn.lowering.codegen.to_llvm import KernelToLlvm, to_native
from fxdnn.runtime.executor.program import Program
from fxdnn.runtime.jit import compiler
from fxdnn.runtime.native import NATIVE


def bufferize_for(function: str) -> Bufferize:
    """That pass, told which ops of other packages are native."""
    load_torch_modules()
    return Bufferize(function, tuple(op_type.name for op_type in NATIVE))


def runnable_copy(module: ModuleOp, function: str = MAIN) -> ModuleOp:
    """Of a module at any stage: with buffers, and with its kernels as LLVM's assembly."""
    load_torch_modules()
    runnable = module.clone()
    KernelToLlvm(isa=compiler.host_isa().name, assembly=True).apply(Context(), runnable)
    bufferize_for(function).apply(Context(), runnable)
    return runnable


def program_of(module: ModuleOp, function: str = MAIN) -> Program:
    """A program for a module at any stage. It works on a copy, so later edits of the module do not reach it."""
    return Program(runnable_copy(module, function), function)


def with_native_loops(module: ModuleOp) -> ModuleOp:
    """For the interpreter: the module, or a copy in which each `vec.kernel` is native code."""
    if any(isinstance(op, vec.KernelOp) for op in module.ops):
        module = module.clone()
        for loops in [op for op in module.ops if isinstance(op, vec.KernelOp)]:
            Rewriter.replace_op(loops, to_native(loops, compiler.host_isa(), as_text=True))
    return module
