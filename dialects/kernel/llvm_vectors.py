"""Lets xDSL's `llvm.fcmp`, `llvm.select` and `llvm.getelementptr` take vectors, as MLIR's do.

They are changed in place, since a context holds one op of each name. That must happen before a kernel is parsed.
"""

from functools import cache
from typing import Any

from xdsl.dialects import llvm
from xdsl.dialects.builtin import I1, AnyFloatConstr, IntegerType, VectorType, i1
from xdsl.irdl import AttrConstraint, IRDLOperation, RangeOf, VarConstraint, irdl_to_attr_constraint
from xdsl.irdl.operations import VariadicDef
from xdsl.parser import Parser
from xdsl.rewriter import Rewriter

_parse_scalar_comparison = llvm.FCmpOp.parse


def _or_vector(element: Any) -> AttrConstraint:
    scalar = irdl_to_attr_constraint(element)
    return scalar | VectorType.constr(scalar)


def _constrain(op: type[IRDLOperation], **constraints: AttrConstraint) -> None:
    definition = op.get_irdl_definition()
    fields: dict[str, Any] = dict([*definition.operands, *definition.results])
    for name, constraint in constraints.items():
        each = RangeOf(constraint)
        fields[name].constr = each if isinstance(fields[name], VariadicDef) else each.of_length(1)


def _parse_comparison(parser: Parser) -> llvm.FCmpOp:
    op = _parse_scalar_comparison(parser)
    if isinstance(compared := op.lhs.type, VectorType):
        Rewriter.replace_value_with_new_type(op.res, VectorType(i1, compared.shape))
    return op


@cache
def allow_vectors() -> None:
    floats, addresses = VarConstraint("T", _or_vector(AnyFloatConstr)), _or_vector(llvm.LLVMPointerType)
    _constrain(llvm.FCmpOp, lhs=floats, rhs=floats, res=_or_vector(I1))
    _constrain(llvm.SelectOp, cond=_or_vector(I1))
    _constrain(llvm.GEPOp, ptr=addresses, ssa_indices=_or_vector(IntegerType), result=addresses)
    llvm.FCmpOp.parse = staticmethod(_parse_comparison)  # type: ignore[method-assign]
