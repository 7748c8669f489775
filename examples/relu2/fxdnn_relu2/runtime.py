"""All that needs torch: a `torch.library` op, its importer, and how the dialect's ops run."""

import ctypes
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import torch
from xdsl.ir import SSAValue

from fxdnn.extend import NativeCall, converts, native, runs
from fxdnn_relu2.dialect import FlatOp, SquaredReluOp


@runs(SquaredReluOp, FlatOp)
def reference(x: torch.Tensor) -> torch.Tensor:
    return x.relu().square()


squared_relu = torch.library.custom_op("relu2::squared_relu", reference, mutates_args=())
squared_relu.register_fake(reference)


@converts("relu2::squared_relu")
def import_squared_relu(site: Any, x: SSAValue) -> SSAValue:
    return SquaredReluOp(x, type=site.out).result


# fxdnn never makes a native call for an empty result, so the loop runs at least once.
ASSEMBLY = """
define i32 @squared_relu(ptr %x, ptr %y, i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %from = getelementptr float, ptr %x, i64 %i
  %to = getelementptr float, ptr %y, i64 %i
  %value = load float, ptr %from
  %negative = fcmp olt float %value, 0.0
  %relu = select i1 %negative, float 0.0, float %value
  %square = fmul float %relu, %relu
  store float %square, ptr %to
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %count
  br i1 %done, label %exit, label %loop
exit:
  ret i32 0
}
"""


@cache
def machine_code() -> llvm.ExecutionEngine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(ASSEMBLY), machine)
    engine.finalize_object()
    return engine


@native(FlatOp)
class FlatCall(NativeCall):
    def __init__(self, op: FlatOp, site: Any) -> None:
        prototype = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
        self.function = prototype(machine_code().get_function_address("squared_relu"))
        self.arguments = (ctypes.c_void_p(), ctypes.c_void_p(), site.type(op.x).numel)

    def point(self, index: int, address: int) -> None:
        self.arguments[index].value = address
