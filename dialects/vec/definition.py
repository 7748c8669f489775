"""The definition of a kernel at the stage of loops."""

from __future__ import annotations

from typing import Self

from xdsl.dialects.builtin import FunctionType, ModuleOp, StringAttr
from xdsl.ir import Region
from xdsl.irdl import irdl_op_definition, opt_prop_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsolatedFromAbove, SymbolOpInterface

from fxdnn.dialects.kernel import DefinitionOp
from fxdnn.dialects.support.base import COUNT, parse_attributes, require
from fxdnn.dialects.support.literals import LiteralAttr, leaves
from fxdnn.dialects.support.sizes import Expr
from fxdnn.dialects.vec.ops import OPS, VecOp
from fxdnn.dialects.vec.reading import read
from fxdnn.dialects.vec.writing import StageFunction


@irdl_op_definition
class KernelOp(DefinitionOp):
    """A kernel as `scf` loops over vectors. The region's arguments are its operands and then its results.

    Each thread has `scratch` bytes of its own. Types are verified, but addresses are not.
    """

    name = "vec.kernel"
    scratch = opt_prop_def(LiteralAttr)
    traits = traits_def(IsolatedFromAbove(), SymbolOpInterface(), HasParent(ModuleOp))

    def __init__(self, name: str, signature: FunctionType, body: Region, scratch: int = 0) -> None:
        properties = {"sym_name": StringAttr(name), "function_type": signature}
        super().__init__(
            properties=properties | {"scratch": LiteralAttr.of(scratch) if scratch else None}, regions=[body]
        )

    @property
    def scratch_bytes(self) -> int:
        return 0 if self.scratch is None else self.scratch.value

    @property
    def symbols(self) -> frozenset[str]:
        items = (leaf for op in self.body.walk() if isinstance(op, VecOp) for leaf in leaves(op.bound.value))
        return frozenset().union(*(item.symbols for item in items if isinstance(item, Expr)))

    def check(self) -> None:
        block = self.body.block
        require(self.scratch is None or COUNT.accepts(self.scratch.value), f"'scratch' must be {COUNT.description}")
        require(block.arg_types == (*self.inputs, *self.outputs), "the region's arguments must match the signature")
        returns = [op for op in self.body.walk() if isinstance(op, OPS["return"])]
        require(returns == [block.last_op], "the region must end with its only vec.return")

    def verify_(self) -> None:
        super().verify_()
        read(self.body.block, StageFunction(len(self.body.block.args)))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def argument() -> Parser.Argument:
            parsed = parser.parse_argument()
            parsed.location = parser.parse_optional_location()
            return parsed

        name = parser.parse_symbol_name().data
        inputs = parser.parse_comma_separated_list(parser.Delimiter.PAREN, argument)
        parser.parse_punctuation("->")
        outputs = parser.parse_comma_separated_list(parser.Delimiter.PAREN, argument)
        scratch = parser.parse_integer() if parser.parse_optional_keyword("scratch") else 0
        attributes = parse_attributes(parser, has_region=True)
        signature = FunctionType.from_lists([arg.type for arg in inputs], [arg.type for arg in outputs])
        op = cls(name, signature, parser.parse_region([*inputs, *outputs]), scratch)
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        arguments, count = self.body.block.args, len(self.inputs)
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name.data)
        with printer.in_parens():
            printer.print_list(arguments[:count], printer.print_block_argument)
        printer.print_string(" -> ")
        with printer.in_parens():
            printer.print_list(arguments[count:], printer.print_block_argument)
        printer.print_string(f" scratch {self.scratch_bytes}" * bool(self.scratch_bytes))
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)
