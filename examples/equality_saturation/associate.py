"""Chooses the cheapest order for a chain of matrix products, with xDSL's equality saturation.

    python associate.py chain.mlir

It takes functions of products alone, whose sizes are known. An e-graph would keep no order among ops with effects.
"""

import sys
from pathlib import Path
from typing import Any

from xdsl.context import Context
from xdsl.dialects import equivalence
from xdsl.dialects.builtin import IntAttr, ModuleOp
from xdsl.interpreter import Interpreter, InterpreterFunctions, impl_external, register_impls
from xdsl.interpreters.eqsat_pdl_interp import EqsatPDLInterpFunctions
from xdsl.interpreters.pdl_interp import PDLInterpFunctions
from xdsl.ir import Operation
from xdsl.parser import Parser
from xdsl.passes import PassPipeline
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.transforms.convert_pdl_interp_to_eqsat_pdl_interp import ConvertPDLInterpToEqsatPDLInterpPass
from xdsl.transforms.convert_pdl_to_pdl_interp.conversion import ConvertPDLToPDLInterpPass
from xdsl.transforms.eqsat_add_costs import EqsatAddCostsPass
from xdsl.transforms.eqsat_create_eclasses import EqsatCreateEclassesPass
from xdsl.transforms.eqsat_extract import EqsatExtractPass
from xdsl.universe import Universe

from fxdnn.extend import TensorType, tensor

ROUNDS = 20


@register_impls
class ProductType(InterpreterFunctions):
    """PDL cannot compute a type, so the patterns ask for it."""

    @impl_external("product_type")
    def product_type(self, interpreter: Interpreter, op: Operation, args: tuple[Any, ...]) -> tuple[bool, Any]:
        a, b = map(tensor, args)
        return a.shape[:-2] == b.shape[:-2], (TensorType.of(a.dtype, (*a.shape[:-1], b.shape[-1])),)


def multiplications(op: Operation) -> int:
    return tensor(op.results[0]).numel * tensor(op.operands[0]).shape[-1] if op.name == "fx.matmul" else 0


def saturate(module: ModuleOp, context: Context) -> None:
    """The loop of xDSL's pass `apply-eqsat-pdl-interp`, which takes no constraints of ours."""
    patterns = Parser(context, Path(__file__).with_suffix(".mlir").read_text()).parse_module()
    ConvertPDLToPDLInterpPass().apply(context, patterns)
    ConvertPDLInterpToEqsatPDLInterpPass().apply(context, patterns)
    interpreter, graph, rewriter = Interpreter(patterns), EqsatPDLInterpFunctions(), PatternRewriter(module.ops.first)
    for functions in (graph, PDLInterpFunctions(), ProductType()):
        interpreter.register_implementations(functions)
    PDLInterpFunctions.set_ctx(interpreter, context)
    PDLInterpFunctions.set_rewriter(interpreter, rewriter)
    rewriter.operation_modification_handler.append(graph.modification_handler)
    graph.populate_known_ops(module)
    for _ in range(ROUNDS):
        for op in module.body.walk():
            interpreter.call_op("matcher", (op,))
        graph.execute_pending_rewrites(interpreter)
        if not graph.worklist:
            break
        graph.rebuild(interpreter)


def associate(module: ModuleOp, context: Context) -> None:
    for op in module.walk():
        is_product = op.name == "fx.matmul" and all(isinstance(tensor(x).numel, int) for x in op.operands)
        if not is_product and op.name not in ("builtin.module", "func.func", "func.return"):
            raise ValueError(f"{op.name} is no product of known sizes")
    EqsatCreateEclassesPass().apply(context, module)
    saturate(module, context)
    for op in module.walk():
        if op.dialect_name() == "fx":
            op.attributes[equivalence.EQSAT_COST_LABEL] = IntAttr(multiplications(op))
    EqsatAddCostsPass().apply(context, module)
    EqsatExtractPass().apply(context, module)
    # A chosen op stands where it was first made, which may be after its users, and some that were not chosen remain.
    PassPipeline.parse_spec(Universe.get_multiverse().all_passes, "fx-order,fx-dce").apply(context, module)
    module.verify()


if __name__ == "__main__":
    context = Context()
    for name, load in Universe.get_multiverse().all_dialects.items():
        context.register_dialect(name, load)
    program = Parser(context, Path(sys.argv[1]).read_text()).parse_module()
    associate(program, context)
    print(program)
