"""A kernel is defined once at module level, first as fx ops and later as LLVM code, and launched by name."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary, WeakValueDictionary

from xdsl.dialects.builtin import FunctionType, IntegerType, ModuleOp, StringAttr, SymbolNameConstraint, VectorType, i32
from xdsl.ir import Attribute, Operation, Region
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsolatedFromAbove, IsTerminator, NoTerminator, Pure, SymbolOpInterface, SymbolTable
from xdsl.utils.exceptions import VerifyException

from fxdnn.dialects.fx.memory import PlacedConcat
from fxdnn.dialects.fx.structure import ValueListOp
from fxdnn.dialects.kernel.schedules import THREAD_SPLIT, Fields, Schedule, ScheduleAttr, among, between
from fxdnn.dialects.kernel.spaces import Space, common_space
from fxdnn.dialects.support.base import COUNT, TENSOR, Kind, Param, SignatureOp, parse_attributes, require
from fxdnn.dialects.support.blocks import HoldsOps
from fxdnn.dialects.support.literals import FunctionRef, LiteralAttr
from fxdnn.dialects.support.sizes import Expr
from fxdnn.dialects.support.types import ORDINARY, TensorType, tensor

BAD_INDEX, BAD_INDEX_IN_BAG, BAD_OFFSETS, NO_STEPS = 1, 2, 3, 4
"""The statuses of a kernel that refuses its operands. Success is 0."""
CAUSES = 256
"""A kernel may add so many times the number of the op that failed, which picks one of its launch's locations."""


class DefinitionOp(IRDLOperation):
    """A named kernel. Its signature gives the physical layout of each operand and result."""

    sym_name = prop_def(SymbolNameConstraint())
    function_type = prop_def(FunctionType)
    body = region_def("single_block")

    @property
    def inputs(self) -> tuple[TensorType, ...]:
        return self.function_type.inputs.data  # type: ignore[return-value]

    @property
    def outputs(self) -> tuple[TensorType, ...]:
        return self.function_type.outputs.data  # type: ignore[return-value]

    @property
    def symbols(self) -> frozenset[str]:
        """Those that its code uses."""
        return frozenset().union(*(op.symbols for op in self.body.ops if isinstance(op, SignatureOp)))

    def check(self) -> None:
        raise NotImplementedError

    def check_schedule(self) -> None:
        """Runs after `check`, since what a schedule may hold depends on the region."""

    def verify_(self) -> None:
        try:
            for type in (*self.inputs, *self.outputs):
                plain = isinstance(type, TensorType) and type.dtype in ORDINARY and not type.packing
                require(plain, f"takes and returns strided tensors of real numbers or bool, not {type}")
            require(all(0 not in type.strides for type in self.outputs), "a result cannot be a broadcast")
            self.check()
            self.check_schedule()
        except VerifyException as error:
            raise VerifyException(f"{self.name} @{self.sym_name.data}: {error}") from None


class ReadableOp(DefinitionOp, HoldsOps):
    """A kernel whose region says in fx ops what it computes. The interpreter runs that region."""

    PROLOGUE: ClassVar[int] = 0
    """How many of the first ops only say how an operand is packed."""
    schedule = opt_prop_def(ScheduleAttr)
    traits = traits_def(IsolatedFromAbove(), SymbolOpInterface(), HasParent(ModuleOp))

    def __init__(self, name: str, body: Region, outputs: Sequence[Attribute]) -> None:
        signature = FunctionType.from_lists(body.blocks[0].arg_types if body.blocks else (), outputs)
        super().__init__(properties={"sym_name": StringAttr(name), "function_type": signature}, regions=[body])

    @property
    def subject(self) -> Operation:
        """The op for whose class the generator and the cost rule are registered."""
        return self

    @property
    def schedule_fields(self) -> Fields:
        """What a schedule of this kernel may hold."""
        return THREAD_SPLIT

    @property
    def scheduled(self) -> Schedule:
        return {} if self.schedule is None else self.schedule.fields

    def check_schedule(self) -> None:
        if self.schedule is not None:
            self.schedule.check(self.schedule_fields)

    def check(self) -> None:
        require(tuple(self.body.block.arg_types) == self.inputs, "the region's arguments must match the signature")
        require(isinstance(self.body.block.last_op, YieldOp), "the region must end with kernel.yield")
        require(
            [tensor(value).dense() for value in self.yielded] == [type.dense() for type in self.outputs],
            "kernel.yield must have the results' dtypes and shapes",
        )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def argument() -> Parser.Argument:
            parsed = parser.parse_argument()
            parsed.location = parser.parse_optional_location()
            return parsed

        name = parser.parse_symbol_name().data
        arguments = parser.parse_comma_separated_list(parser.Delimiter.PAREN, argument)
        parser.parse_punctuation("->")
        outputs = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        schedule = (
            ScheduleAttr(ScheduleAttr.parse_parameter(parser)) if parser.parse_optional_keyword("schedule") else None
        )
        attributes = parse_attributes(parser, has_region=True)
        definition = cls(name, parser.parse_region(arguments), outputs)
        definition.schedule, definition.attributes = schedule, dict(attributes)
        return definition

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name.data)
        with printer.in_parens():
            printer.print_list(self.body.block.args, printer.print_block_argument)
        printer.print_string(" -> ")
        printer.print_list(self.outputs, printer.print_attribute)
        if self.schedule is not None:
            with printer.indented(2):
                printer.print_string("\nschedule")
                self.schedule.print_parameter(printer)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)


@irdl_op_definition
class LoopOp(ReadableOp):
    """A kernel written as pointwise ops and row reductions, which become one loop nest.

    Only the signature's strides count: the values inside are never in memory.
    """

    name = "kernel.loop"

    @property
    def schedule_fields(self) -> Fields:
        factors = among(1, 2, 4, 8).list()
        unroll = Kind[Any](
            f"{factors.description}, and not empty", lambda value: factors.accepts(value) and bool(value)
        )
        return {"span": between(1, 1 << 20), "unroll": unroll, "sum_block": between(2, 4096), **THREAD_SPLIT}

    @property
    def space(self) -> Space:
        return common_space(self.members, self.yielded)

    def check(self) -> None:
        super().check()
        common_space(self.members, self.yielded)


@irdl_op_definition
class YieldOp(ValueListOp):
    """Ends the region of a kernel and names its results."""

    name = "kernel.yield"
    traits = traits_def(IsTerminator())

    def check(self) -> None:
        require(isinstance(self.parent_op(), ReadableOp | None), "belongs in the region of a kernel")


Number = tuple[str, Expr]
"""A symbolic number that native code is given, as "i64" or "f64"."""
_NUMBERS = Kind[Number](
    'a pair of "i64" or "f64" and a symbolic number',
    lambda v: isinstance(v, tuple) and len(v) == 2 and v[0] in ("i64", "f64") and isinstance(v[1], Expr),
).list()


def entry_name(signature: FunctionType, numbers: Sequence[Number], scratch: int = 0) -> str:
    """The name of a native kernel's entry. It ties the code to the interface that it was generated for."""
    return "entry_" + hashlib.sha256(f"{signature} {[*numbers]}{scratch or ''}".encode()).hexdigest()[:12]


@irdl_op_definition
class NativeOp(DefinitionOp):
    """A kernel as a module of functions of the `llvm` dialect, or as one `kernel.assembly`.

    Its entry takes the address of an array of 8-byte slots and returns a status. The slots hold the addresses
    of the operands and of the results, then the values of `numbers`. If it needs `scratch` bytes for each thread,
    the address of that memory and the number of threads that it serves come before the numbers.
    """

    name = "kernel.native"
    numbers = prop_def(LiteralAttr)
    scratch = opt_prop_def(LiteralAttr)
    traits = traits_def(IsolatedFromAbove(), SymbolOpInterface(), SymbolTable(), NoTerminator(), HasParent(ModuleOp))
    assembly_format = (
        "$sym_name `:` $function_type `numbers` $numbers (`scratch` $scratch^)? attr-dict-with-keyword $body"
    )

    def __init__(
        self, name: str, signature: FunctionType, numbers: Sequence[Number], body: Region, scratch: int = 0
    ) -> None:
        properties = {"sym_name": StringAttr(name), "function_type": signature}
        literals = {"numbers": LiteralAttr.of(tuple(numbers)), "scratch": LiteralAttr.of(scratch) if scratch else None}
        super().__init__(properties=properties | literals, regions=[body])

    @property
    def scratch_bytes(self) -> int:
        return 0 if self.scratch is None else self.scratch.value

    @property
    def entry(self) -> str:
        return entry_name(self.function_type, self.numbers.value, self.scratch_bytes)

    @property
    def symbols(self) -> frozenset[str]:
        return frozenset().union(*(number.symbols for _, number in self.numbers.value))

    @property
    def assembly(self) -> str | None:
        first = self.body.block.first_op
        return first.text.data if isinstance(first, AssemblyOp) and first.next_op is None else None

    @property
    def code(self) -> list[Operation]:
        """Its functions. MLIR finds their addresses only within a module, which older text does not have."""
        first = self.body.block.first_op
        return list(first.ops if isinstance(first, ModuleOp) and first.next_op is None else self.body.ops)

    def check(self) -> None:
        require(_NUMBERS.accepts(self.numbers.value), f"'numbers' must be {_NUMBERS.description}")
        require(self.scratch is None or COUNT.accepts(self.scratch.value), f"'scratch' must be {COUNT.description}")
        if self.assembly is not None:
            require(f'define i32 @"{self.entry}"(' in self.assembly, "its code was generated for another signature")
            return
        from xdsl.dialects import llvm  # It takes long to import, and compiling a model does without it.

        functions = {op.sym_name.data: op for op in self.code if isinstance(op, llvm.FuncOp)}
        require(len(functions) == len(self.code), "holds nothing but llvm.func")
        entry = functions.get(self.entry)
        require(entry is not None and entry.body.blocks, "its code was generated for another signature")
        expected = llvm.LLVMFunctionType([llvm.LLVMPointerType()], i32)
        require(functions[self.entry].function_type == expected, "the entry must take a pointer and return i32")


@irdl_op_definition
class AssemblyOp(IRDLOperation):
    """The functions of a `kernel.native` in LLVM's own assembly, which is far cheaper to make than their ops."""

    name = "kernel.assembly"
    text = prop_def(StringAttr)
    traits = traits_def(HasParent(NativeOp))
    assembly_format = "$text attr-dict"


_DEFINITIONS: WeakKeyDictionary[Operation, WeakValueDictionary[str, DefinitionOp]] = WeakKeyDictionary()


def find_definition(module: ModuleOp, name: str) -> DefinitionOp | None:
    """Looks a kernel up. An index, rebuilt when it is stale, keeps this from scanning the module each time."""
    found = _DEFINITIONS[module].get(name) if module in _DEFINITIONS else None
    if found is None or found.parent_op() is not module or found.sym_name.data != name:
        table = {op.sym_name.data: op for op in module.ops if isinstance(op, DefinitionOp)}
        _DEFINITIONS[module], found = WeakValueDictionary(table), table.get(name)
    return found


@irdl_op_definition
class LaunchOp(SignatureOp):
    """Runs a kernel of the module. It has no effect, and its results are new tensors."""

    name = "kernel.launch"
    RESULTS: ClassVar[int | None] = None
    kernel = Param(Kind[FunctionRef]("a kernel's name", lambda value: isinstance(value, FunctionRef)))
    values = Param(TENSOR.list())

    @property
    def definition(self) -> DefinitionOp:
        module = self.parent_op()
        while module is not None and not isinstance(module, ModuleOp):
            module = module.parent_op()
        found = None if module is None else find_definition(module, self.kernel.name)
        if found is None:
            raise VerifyException(f"the module has no kernel @{self.kernel.name}")
        return found

    @property
    def symbols(self) -> frozenset[str]:
        """Includes those of the kernel's literal numbers, which no type need show."""
        if not isinstance(self.get_toplevel_object(), ModuleOp):
            return super().symbols
        return super().symbols | self.definition.symbols

    def check(self) -> None:
        if not isinstance(self.get_toplevel_object(), ModuleOp):
            return
        definition = self.definition
        sides = ("operand", self.operand_types, definition.inputs), ("result", self.result_types, definition.outputs)
        for side, given, declared in sides:
            name = f"@{self.kernel.name}"
            require(len(given) == len(declared), f"{name} has {len(declared)} {side}(s), not {len(given)}")
            for index, (ours, theirs) in enumerate(zip(given, declared, strict=True)):
                if ours != theirs:
                    raise VerifyException(f"{side} {index} is {ours}, but {name} was made for {theirs}")


@irdl_op_definition
class ConcatOp(PlacedConcat):
    """Joins tensors. A part that has the strides of its slice is produced in place; PyTorch copies the others."""

    name = "kernel.concat"

    def check(self) -> None:
        super().check()
        require(self.type.dtype in ORDINARY and 0 not in self.type.strides, f"cannot write {self.type.text}")


@irdl_op_definition
class FloatToIntegerOp(IRDLOperation):
    """MLIR's op of that name, which xDSL's `llvm` dialect lacks."""

    name = "llvm.fptosi"
    value = operand_def()
    result = result_def()
    traits = traits_def(Pure())
    assembly_format = "$value attr-dict `:` type($value) `to` type($result)"


@irdl_op_definition
class ExtractElementOp(IRDLOperation):
    """MLIR's op of that name, which xDSL's `llvm` dialect lacks."""

    name = "llvm.extractelement"
    ELEMENT: ClassVar = VarConstraint("ELEMENT", AnyAttr())
    vector = operand_def(VectorType.constr(ELEMENT))
    position = operand_def(IntegerType)
    result = result_def(ELEMENT)
    traits = traits_def(Pure())
    assembly_format = "$vector `` `[` $position `:` type($position) `]` attr-dict `:` type($vector)"


_FLOAT_COMPARISONS = ("oeq", "une", "olt", "ole", "ogt", "oge")
_INSTRUCTIONS = {f"fcmp {predicate}": 2 for predicate in _FLOAT_COMPARISONS}
_INSTRUCTIONS |= {"select": 3, "fptosi": 1, "extractelement": 2, "getelementptr": 2}


@irdl_op_definition
class InstructionOp(IRDLOperation):
    """An LLVM instruction, in text that an earlier release stored. No pass makes it. Offsets count bytes."""

    name = "kernel.instruction"
    opcode = prop_def(StringAttr)
    arguments = var_operand_def()
    result = result_def()
    traits = traits_def(Pure())
    assembly_format = "$opcode `(` $arguments `)` attr-dict `:` functional-type($arguments, $result)"

    def verify_(self) -> None:
        opcode = self.opcode.data
        require(opcode in _INSTRUCTIONS, f"kernel.instruction: '{opcode}' is not one of {', '.join(_INSTRUCTIONS)}")
        count = _INSTRUCTIONS[opcode]
        require(len(self.operands) == count, f"kernel.instruction: '{opcode}' takes {count} operand(s)")
