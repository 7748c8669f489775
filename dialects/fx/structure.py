"""The generic call, groups of ops, and the markers of PyTorch's modes."""

from collections.abc import Sequence
from typing import Any, ClassVar

from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import irdl_op_definition, region_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsolatedFromAbove, IsTerminator, NoTerminator

from fxdnn.dialects.support.base import (
    ANYTHING,
    BOOL,
    INDEX,
    STRING,
    VALUE,
    Kind,
    Param,
    SignatureOp,
    one_of,
    option,
    parse_arguments,
    print_arguments,
    require,
    signature,
)
from fxdnn.dialects.support.blocks import PHASE, HoldsOps, Marker, Unordered
from fxdnn.dialects.support.literals import FunctionRef, leaves
from fxdnn.dialects.support.sizes import SYMBOL, Bindings, is_data_dependent
from fxdnn.dialects.support.types import ScalarType, symbols_of


def _pair(first: Kind[Any], second: Kind[Any]) -> Kind[tuple[Any, Any]]:
    return Kind(
        f"a pair of {first.description} and {second.description}",
        lambda v: isinstance(v, tuple) and len(v) == 2 and first.accepts(v[0]) and second.accepts(v[1]),
    )


@irdl_op_definition
class CallOp(SignatureOp):
    """Calls any ATen, custom or higher-order op, with its arguments as Python would pass them.

    `fx.call "aten.add_.Tensor"(%a, %b, alpha = 2) effects(writes = [0], aliases = [[0, 0]])`. The results
    are the tensors and numbers that the op returns, flattened. `writes` lists the operands (the SSA values,
    counted from 0) that it changes, and `aliases` the pairs of a result and an operand that may share memory.
    `order` is set if it draws random numbers or is seen from outside. `binds` lists the symbols that its
    results define.
    """

    name = "fx.call"
    RESULTS: ClassVar[int | None] = None
    target = Param(STRING)
    args = Param(ANYTHING.list(), ())
    kwargs = Param(_pair(STRING, ANYTHING).list(), ())
    writes = option(INDEX.list(), ())
    aliases = option(_pair(INDEX, INDEX).list(), ())
    order = option(one_of("random", "io").or_none(), None)
    binds = option(STRING.list(), ())

    @property
    def functions(self) -> list[str]:
        """The functions that a higher-order op is given."""
        return [leaf.name for leaf in leaves(self.bound.value) if isinstance(leaf, FunctionRef)]

    @property
    def exposed(self) -> tuple[SSAValue, ...]:
        """The operands whose storage the op may keep or inspect."""
        sees_all = self.order == "io" or "as_strided" in self.target or self.functions
        return tuple(self.operands) if sees_all else tuple(self.operands[index] for _, index in self.aliases)

    def check(self) -> None:
        require(self.target.count(".") in (1, 2), 'the target must read like "aten.relu.default"')
        require(all(name.isidentifier() for name, _ in self.kwargs), "a keyword must be an identifier")
        operands = [*self.writes, *(operand for _, operand in self.aliases)]
        require(all(index < len(self.operands) for index in operands), "an effect names a missing operand")
        require(all(index < len(self.results) for index, _ in self.aliases), "an alias names a missing result")
        defined = frozenset().union(*map(symbols_of, self.result_types))
        require(all(SYMBOL.fullmatch(s) and s in defined for s in self.binds), "binds a symbol that no result has")

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[list[Any], dict[str, Any]]:
        target = parser.parse_str_literal()
        args, kwargs = parse_arguments(parser)
        extra, effects = parse_arguments(parser) if parser.parse_optional_keyword("effects") else ([], {})
        return [target, args, list(kwargs.items()), *extra], effects

    def print_head(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_string_literal(self.target)
        print_arguments(printer, self.args, self.kwargs)
        params = signature(CallOp)
        if effects := [(name, value) for name, value in self.arguments.items() if params[name].keyword and value]:
            printer.print_string(" effects")
            print_arguments(printer, (), effects)


@irdl_op_definition
class ScalarOp(SignatureOp):
    """The number that its type spells, as a value that a function can return or pass on."""

    name = "fx.scalar"
    RESULTS: ClassVar[int | None] = None

    def check(self) -> None:
        require([type(result.type) for result in self.results] == [ScalarType], "must return one scalar")


@irdl_op_definition
class MeasureOp(SignatureOp):
    """Defines the symbol that is its type as the integer that `function` returns, in a tensor, for `values`.

    The values are arguments, and the function has no effects. So it runs before the call is planned, and the symbol
    then serves as one that was read from a shape, though it depends on data.
    """

    name = "fx.measure"
    RESULTS: ClassVar[int | None] = None
    function = Param(Kind[FunctionRef]("a function's name", lambda value: isinstance(value, FunctionRef)))
    values = Param(VALUE.list())

    @property
    def functions(self) -> list[str]:
        return [self.function.name]

    @property
    def binds(self) -> tuple[str, ...]:
        return tuple(self.symbols)

    def check(self) -> None:
        sizes = [type.data for type in self.result_types if isinstance(type, ScalarType)]
        is_symbol = len(self.results) == len(sizes) == 1 and SYMBOL.fullmatch(str(sizes[0]))
        require(is_symbol and not is_data_dependent(str(sizes[0])), "must return one scalar, a symbol such as s0")
        require(all(isinstance(value.owner, Block) for value in self.values), "takes only arguments")
        require(not self.result.uses, "its result cannot be an operand; name the symbol instead")


class ValueListOp(SignatureOp):
    """Takes any number of values, written without brackets, and then its options."""

    RESULTS: ClassVar[int | None] = None
    values = Param(VALUE.list(), ())

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[list[Any], dict[str, Any]]:
        values, named = parse_arguments(parser)
        return [values], named

    def print_head(self, printer: Printer) -> None:
        print_arguments(printer, self.values, list(self.arguments.items())[1:])


@irdl_op_definition
class FusedOp(ValueListOp, HoldsOps):
    """Ops that run as one. A `tail` is a conv or matmul and the pointwise chain after it; a `loop` is one kernel.

    `bags` are embedding bags that share a kernel. The members of a `parallel` group are independent, and run side by
    side on the threads. In any group, the ops have no effects, and the results are new tensors.
    """

    name = "fx.fused"
    kind = option(one_of("tail", "loop", "bags", "parallel"))
    READS_PACKED: ClassVar[bool] = True
    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove())

    @property
    def symbols(self) -> frozenset[str]:
        inner = (op.symbols for op in self.members if isinstance(op, SignatureOp))
        return frozenset().union(*map(symbols_of, self.result_types), *inner)

    def flops(self, sizes: Bindings) -> int:
        return sum(op.flops(sizes) for op in self.members if isinstance(op, SignatureOp))

    def check(self) -> None:
        block = self.body.block
        require(tuple(block.arg_types) == self.operand_types, "the region's arguments must match the operands")
        require(isinstance(block.last_op, YieldOp), "the region must end with fx.yield")
        require(tuple(v.type for v in self.yielded) == self.result_types, "the results must match fx.yield")
        require(len(set(self.yielded)) == len(self.yielded), "yields a value twice")
        for op in self.members:
            plain = isinstance(op, SignatureOp) and op.RESULTS == 1 and op.name != "fx.write"
            require(plain, f"{op.name} cannot be fused")
            independent = all(operand.owner is block for operand in op.operands)
            require(self.kind != "parallel" or independent, f"{op.name} depends on another member")


@irdl_op_definition
class YieldOp(ValueListOp):
    """Ends the region of `fx.fused` and names its results."""

    name = "fx.yield"
    traits = traits_def(IsTerminator(), HasParent(FusedOp))


def fused(kind: str, ops: Sequence[Operation], results: Sequence[SSAValue]) -> FusedOp:
    """A group of copies of `ops`, which are in order, that returns their values `results`."""
    defined = {result for op in ops for result in op.results}
    inputs = list(dict.fromkeys(value for op in ops for value in op.operands if value not in defined))
    block = Block(arg_types=[value.type for value in inputs])
    mapping: dict[SSAValue, SSAValue] = dict(zip(inputs, block.args, strict=True))
    for op in ops:
        member = op.clone(mapping)
        member.attributes.pop(PHASE, None)
        block.add_op(member)
    block.add_op(YieldOp([mapping[value] for value in results]))
    return FusedOp(inputs, kind=kind, type=[value.type for value in results], regions=[Region(block)])


@irdl_op_definition
class GraphOp(SignatureOp):
    """Holds ops in any order, for `fx-order` to sort. Its `fx.return` may stand anywhere."""

    name = "fx.graph"
    RESULTS: ClassVar[int | None] = None
    body = region_def("single_block")
    traits = traits_def(NoTerminator(), Unordered())

    def check(self) -> None:
        returns = [op for op in self.body.block.ops if isinstance(op, ReturnOp)]
        require(len(returns) == 1, "needs exactly one fx.return")
        require(returns[0].operand_types == self.result_types, "the results must match fx.return")
        require(not self.body.block.args, "the region takes no arguments")


@irdl_op_definition
class ReturnOp(ValueListOp):
    """Names the results of an `fx.graph`."""

    name = "fx.return"
    traits = traits_def(HasParent(GraphOp))


class MarkerOp(SignatureOp):
    RESULTS: ClassVar[int | None] = 0
    traits = traits_def(Marker())


@irdl_op_definition
class AutocastEnterOp(MarkerOp):
    """Begins a scope in which autocast lowers to `dtype`, or is off if that is none."""

    name = "fx.autocast_enter"
    dtype = Param(one_of("bf16", "f16").or_none())


@irdl_op_definition
class AutocastExitOp(MarkerOp):
    """Ends the innermost autocast scope."""

    name = "fx.autocast_exit"


@irdl_op_definition
class GradModeOp(MarkerOp):
    """Turns gradient recording on or off."""

    name = "fx.grad_mode"
    enabled = Param(BOOL)


def autocast_states(block: Block) -> dict[Operation, str | None]:
    """The dtype that autocast lowers to at each op of a sorted block, or None where it is off."""
    scopes: list[str | None] = []
    states = {}
    for op in block.ops:
        states[op] = scopes[-1] if scopes else None
        if isinstance(op, AutocastEnterOp):
            scopes.append(op.dtype)
        elif isinstance(op, AutocastExitOp):
            require(scopes, "fx.autocast_exit has no fx.autocast_enter before it")
            scopes.pop()
    return states
