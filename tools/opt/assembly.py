"""`-t asm`: the machine code of a module's kernels."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from fxdnn.dialects import kernel, onednn
from fxdnn.dialects.kernel.isa import ISAS
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.lowering.codegen.to_llvm import KernelToLlvm
from fxdnn.runtime.jit.any_cpu import machine_assembly


def assembly_of(module: ModuleOp, isa_name: str | None) -> str:
    """For an entry of the table of `Isa`s, or else for this machine's. It changes the module."""
    if isa_name is None:
        from fxdnn.runtime.jit.compiler import host_isa  # It imports torch.

        isa_name = host_isa().name
    KernelToLlvm(isa=isa_name, assembly=True).apply(Context(), module)
    isa, definitions = ISAS[isa_name], [op for op in module.ops if isinstance(op, kernel.NativeOp)]
    if not definitions:
        is_lowered = any(isinstance(op, onednn.PrimitiveOp) for op in module.walk())
        advice = "oneDNN's primitives do the work" if is_lowered else "-p O2 makes kernels of fx ops"
        raise FxdnnError(f"no kernel is launched, so there is no assembly; {advice}")
    return "".join(f"# kernel @{op.sym_name.data}, for {isa.cpu}\n{machine_assembly(op, isa)}" for op in definitions)
