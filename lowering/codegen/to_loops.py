"""Runs each kernel's generator. Ours register as this module imports them."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter
from xdsl.utils.exceptions import PassFailedException

from fxdnn.dialects import kernel
from fxdnn.dialects.kernel.isa import ISAS, Isa
from fxdnn.lowering.codegen import bags, recurrence  # noqa: F401
from fxdnn.lowering.codegen.attention import row_attention, tiled_attention  # noqa: F401
from fxdnn.lowering.codegen.convolution import channelwise, depthwise, direct, winograd  # noqa: F401
from fxdnn.lowering.codegen.cost_rules import schedule_for
from fxdnn.lowering.codegen.linear import matmul, tiled  # noqa: F401
from fxdnn.lowering.codegen.loop import nest  # noqa: F401
from fxdnn.lowering.codegen.registry import GENERATORS, registered


@dataclass(frozen=True)
class KernelToLoops(ModulePass):
    """Turns each kernel into a `vec.kernel`, which holds `scf` loops over vectors, and drops the unused ones."""

    name = "kernel-to-loops"

    lanes: int = 8
    """The f32 elements in a vector register: 4, 8 or 16. Code for any width runs on any CPU."""
    isa: str | None = None
    """The name of an instruction set, such as `avx512_vnni`, in place of the plainest with those lanes."""

    def make_isa(self) -> Isa:
        if self.isa is not None:
            if self.isa not in ISAS:
                raise PassFailedException(f"{self.name}: isa must be one of {', '.join(ISAS)}, not {self.isa}")
            return ISAS[self.isa]
        isa = next((isa for isa in ISAS.values() if isa.lanes == self.lanes), None)
        if isa is None:
            raise PassFailedException(f"{self.name}: lanes must be 4, 8 or 16, not {self.lanes}")
        return isa

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        isa = self.make_isa()
        definitions = [child for child in op.ops if isinstance(child, kernel.DefinitionOp)]
        others = (child for child in op.ops if not isinstance(child, kernel.DefinitionOp))
        launched = {user.kernel.name for child in others for user in child.walk() if isinstance(user, kernel.LaunchOp)}
        for definition in definitions:
            if definition.sym_name.data not in launched:
                Rewriter.erase_op(definition)
            elif isinstance(definition, kernel.ReadableOp) and (generate := registered(GENERATORS, definition)):
                loops = generate(definition.subject, isa, schedule_for(definition, isa))
                Rewriter.replace_op(definition, loops)
