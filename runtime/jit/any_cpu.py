"""What compiling takes for any CPU, this one or another. It needs no torch."""

import re
from collections.abc import Container

import llvmlite.binding as llvm

from fxdnn.dialects import kernel
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.native.assembly import assembly as spelled
from fxdnn.dialects.native.basic_blocks import flattened
from fxdnn.dialects.native.dot_products import INSTRUCTIONS
from fxdnn.dialects.support.errors import FxdnnError


def llvm_assembly(definition: kernel.NativeOp) -> str:
    if definition.assembly is not None:
        return definition.assembly
    from fxdnn.dialects.kernel.llvm_ops import from_ops  # The llvm dialect takes long to import.

    return spelled(from_ops(definition.code))


def with_stand_ins(assembly: str, features: Container[str]) -> str:
    """LLVM would abort the process at an instruction that the CPU lacks."""
    for instruction in INSTRUCTIONS:
        for lanes, (name, needed) in instruction.intrinsics.items():
            if f'@"{name}"' in assembly and not any(feature in features for feature in needed):
                stand_in = spelled(flattened(instruction.stand_in(f"portable.{name}", lanes)))
                assembly = re.sub(rf'(?m)^declare .*@"{re.escape(name)}".*$', "", assembly)
                declared = set(re.findall(r"(?m)^declare .*$", assembly))
                lines = (line for line in stand_in.splitlines() if line not in declared)
                assembly = "\n".join([assembly.replace(f'@"{name}"', f'@"portable.{name}"'), *lines])
    return assembly


def parsed(assembly: str, context: llvm.ContextRef) -> llvm.ModuleRef:
    try:
        module = llvm.parse_assembly(assembly, context)
        module.verify()
    except RuntimeError as error:
        raise FxdnnError(f"LLVM rejects the code: {' '.join(str(error).split()[:60])}") from None
    return module


def machine_assembly(definition: kernel.NativeOp, isa: Isa) -> str:
    """A kernel as the assembly of a typical CPU with those instructions."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(f"{isa.architecture}-unknown-linux-gnu")
    machine = target.create_target_machine(cpu=isa.cpu, opt=2, jit=True)
    machine.set_asm_verbosity(True)  # Comments mark the loops and the spills.
    text = with_stand_ins(llvm_assembly(definition), isa.features)
    with llvm.create_context() as context, parsed(text, context) as module:
        module.triple, module.data_layout = target.triple, str(machine.target_data)
        return machine.emit_assembly(module)
