"""Mends how xDSL prints `scf.while`: in place, since a context holds one op of each name.

With locations, it prints one before the regions, where neither its own parser nor MLIR's takes it.
"""

from xdsl.dialects.scf import WhileOp
from xdsl.printer import Printer


def _print(op: WhileOp, printer: Printer) -> None:
    pairs = zip(op.before_region.block.args, op.arguments, strict=True)
    printer.print_string(" (")
    printer.print_list(pairs, lambda pair: op._print_pair(printer, pair))
    printer.print_string(") : ")
    printer.print_function_type(op.operand_types, op.result_types)
    printer.print_string(" ")
    printer.print_region(op.before_region, print_entry_block_args=False)
    printer.print_string(" do ")
    printer.print_region(op.after_region)
    printer.print_op_attributes(op.attributes, print_keyword=True)


def mend_while_loops() -> None:
    WhileOp.print = _print  # type: ignore[assignment, method-assign]
