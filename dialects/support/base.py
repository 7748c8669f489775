"""The base of every op. An op declares a Python-like signature, and reads as a call:

    %y = fx.conv(%x, %w, stride = [2, 2]) : !fx.tensor<f32[1, 8, 4, 4]>

The signature gives the op its constructor, accessors, syntax and first checks.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar, overload

from xdsl.ir import Attribute, Operation, OpResult, ParametrizedAttribute, Region, SSAValue
from xdsl.irdl import IRDLOperation, irdl_attr_definition, prop_def, traits_def, var_operand_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from fxdnn.dialects.support.blocks import discardable, verify_block
from fxdnn.dialects.support.errors import suggestion
from fxdnn.dialects.support.literals import (
    LiteralAttr,
    Slot,
    leaves,
    map_leaves,
    parse_after_word,
    parse_literal,
    print_literal,
)
from fxdnn.dialects.support.sizes import Bindings, Expr, Size
from fxdnn.dialects.support.traits import AnalysedEffects, CanonicalizedByRules
from fxdnn.dialects.support.types import TensorType, symbols_of, tensor

T = TypeVar("T")
OpT = TypeVar("OpT", bound=Operation)
REQUIRED: Any = object()
_DICTIONARY = re.compile(r'\{\s*(?:(?:[A-Za-z_][\w.$]*+|"(?:[^"\\\n]|\\.)*+")\s*(?:[=,]|\}\s*[:{])|\}\s*[:{])')


@dataclass(frozen=True)
class Kind(Generic[T]):
    """What a parameter accepts."""

    description: str
    accepts: Callable[[Any], bool]

    def or_none(self) -> Kind[T | None]:
        return Kind(f"{self.description} or none", lambda value: value is None or self.accepts(value))

    def list(self) -> Kind[tuple[T, ...]]:
        return Kind(
            f"a list, each item {self.description}",
            lambda value: isinstance(value, tuple) and all(map(self.accepts, value)),
        )


TENSOR = Kind[SSAValue]("a tensor", lambda v: isinstance(v, SSAValue) and isinstance(v.type, TensorType))
VALUE = Kind[SSAValue]("a value", lambda v: isinstance(v, SSAValue))
INDEX = Kind[int]("an integer from 0 up", lambda v: type(v) is int and 0 <= v < 2**63)
COUNT = Kind[int]("an integer from 1 up", lambda v: INDEX.accepts(v) and v > 0)
SIZE = Kind[Size]("a size", lambda v: INDEX.accepts(v) or isinstance(v, Expr))
FLOAT = Kind[float]("a float", lambda v: type(v) is float)
NUMBER = Kind[Any]("a number", lambda v: isinstance(v, int | float | Expr))
TENSOR_OR_NUMBER = Kind[Any]("a tensor or a number", lambda v: TENSOR.accepts(v) or NUMBER.accepts(v))
BOOL = Kind[bool]("true or false", lambda v: type(v) is bool)
STRING = Kind[str]("a string", lambda v: type(v) is str)
ANYTHING = Kind[Any]("anything", lambda v: True)


def one_of(*choices: str) -> Kind[str]:
    return Kind(" or ".join(f'"{choice}"' for choice in choices), lambda value: value in choices)


class Param(property, Generic[T]):
    """One parameter of an op's signature. A `keyword` parameter is always printed with its name."""

    def __init__(self, kind: Kind[T], default: Any = REQUIRED, *, keyword: bool = False) -> None:
        super().__init__(lambda op: op.argument(self.key))
        self.kind, self.default, self.keyword = kind, default, keyword
        self.key = ""

    def __set_name__(self, owner: type, name: str) -> None:
        self.key = name

    if TYPE_CHECKING:

        @overload
        def __get__(self, op: None, owner: type | None = None, /) -> Self: ...
        @overload
        def __get__(self, op: object, owner: type | None = None, /) -> T: ...
        def __get__(self, op: object, owner: type | None = None, /) -> Any: ...


def option(kind: Kind[T], default: Any = REQUIRED) -> Param[T]:
    return Param(kind, default, keyword=True)


@cache
def signature(op_class: type) -> dict[str, Param[Any]]:
    """The parameters of an op, positional ones first."""
    found = {k: v for base in reversed(op_class.__mro__) for k, v in vars(base).items() if isinstance(v, Param)}
    return dict(sorted(found.items(), key=lambda item: item[1].keyword))


@cache
def _positions(op_class: type) -> dict[str, int]:
    return {name: position for position, name in enumerate(signature(op_class))}


def require(condition: object, message: str) -> None:
    if not condition:
        raise VerifyException(message)


@irdl_attr_definition
class _AnyType(ParametrizedAttribute):
    """Equals every type, so that operands are written without theirs, even before their definition."""

    name = "fx.any"


_AnyType.__eq__ = lambda self, other: True  # type: ignore[method-assign]
_AnyType.__ne__ = lambda self, other: False  # type: ignore[method-assign]
_ANY_TYPE = _AnyType()


def parse_operand(parser: Parser) -> SSAValue | None:
    operand = parser.parse_optional_unresolved_operand()
    if operand is None:
        return None
    defined = parser.ssa_values.get(operand.operand_name, ())
    if operand.index < len(defined):
        return defined[operand.index]
    return parser.resolve_operand(operand, _ANY_TYPE)


def parse_arguments(parser: Parser) -> tuple[list[Any], dict[str, Any]]:
    """`(%x, 1, name = 2)`."""
    positional: list[Any] = []
    named: dict[str, Any] = {}

    def operand() -> SSAValue | None:
        return parse_operand(parser)

    def argument() -> None:
        start = parser.pos
        word = parser.parse_optional_identifier()
        if word is not None and parser.parse_optional_punctuation("="):
            if word in named:
                parser.raise_error(f"'{word}' is given twice", start)
            named[word] = parse_literal(parser, operand)
        elif named:
            parser.raise_error("an argument without a name follows one with a name", start)
        else:
            value = parse_literal(parser, operand) if word is None else parse_after_word(parser, word, operand)
            positional.append(value)

    parser.parse_comma_separated_list(parser.Delimiter.PAREN, argument)
    return positional, named


def parse_attributes(parser: Parser, *, has_region: bool) -> Mapping[str, Attribute]:
    """A dictionary, with or without the word `attributes`. Before a region, it must not be taken for that."""
    if (spelled := parser.parse_optional_attr_dict_with_keyword()) is not None:
        return spelled.data
    is_absent = has_region and not _DICTIONARY.match(parser.lexer.input.content, parser.pos)
    return {} if is_absent else parser.parse_optional_attr_dict()


def rebuilt(op: OpT, operands: Sequence[SSAValue], types: Sequence[Attribute]) -> OpT:
    """The same op, which has no region, on other operands and with other result types."""
    return op.create(operands=operands, result_types=types, properties=dict(op.properties), attributes=discardable(op))


def print_arguments(printer: Printer, positional: Sequence[Any], named: Sequence[tuple[str, Any]]) -> None:
    def argument(item: tuple[str, Any]) -> None:
        if item[0]:
            printer.print_string(f"{item[0]} = ")
        print_literal(printer, item[1])

    with printer.in_parens():
        printer.print_list([*(("", value) for value in positional), *named], argument)


def _is_constant(name: str, value: Any) -> bool:
    return name.isupper() and not isinstance(value, Param)


class SignatureOp(IRDLOperation):
    """Keeps all arguments in one property, with slots where its operands go."""

    inputs = var_operand_def()
    outputs = var_result_def()
    bound = prop_def(LiteralAttr, prop_name="args")
    traits = traits_def(AnalysedEffects(), CanonicalizedByRules())

    RESULTS: ClassVar[int | None] = 1
    """How many tensors the op returns; None allows any number of values of any type."""
    READS_PACKED: ClassVar[bool] = False
    """Whether operands and results may be in oneDNN's blocked formats."""

    def __init_subclass__(cls) -> None:
        """xDSL refuses a constant that is not annotated as one, even if it overrides one that is."""
        super().__init_subclass__()
        constants = {name: ClassVar[Any] for name, value in vars(cls).items() if _is_constant(name, value)}
        cls.__annotations__ = cls.__annotations__ | constants

    def __init__(
        self,
        *positional: Any,
        type: Attribute | Sequence[Attribute] = (),
        regions: Sequence[Region] = (),
        **named: Any,
    ) -> None:
        operands: list[SSAValue] = []

        def to_slot(leaf: Any) -> Any:
            if not isinstance(leaf, SSAValue):
                return leaf
            operands.append(leaf)
            return Slot(len(operands) - 1)

        bound = map_leaves(self._bind(positional, named), to_slot)
        Operation.__init__(
            self,
            operands=operands,
            result_types=(type,) if isinstance(type, Attribute) else type,
            properties={"args": LiteralAttr.of(bound)},
            regions=regions,
        )

    @classmethod
    def _bind(cls, positional: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        params = signature(cls)
        if len(positional) > len(params):
            raise TypeError(f"{cls.name} takes at most {len(params)} arguments, not {len(positional)}")
        given = dict(zip(params, positional, strict=False))
        for name in named:
            if name not in params or name in given:
                problem = "twice" if name in given else f"but has no such parameter{suggestion(name, params)}"
                raise TypeError(f"{cls.name} is given '{name}' {problem}")
        given |= named
        for name, param in params.items():
            if name not in given and param.default is REQUIRED:
                raise TypeError(f"{cls.name} needs '{name}'")
        return [given.get(name, param.default) for name, param in params.items()]

    def _resolve(self, leaf: Any) -> Any:
        return self._operands[leaf.index] if isinstance(leaf, Slot) else leaf

    @property
    def _stored(self) -> tuple[Any, ...]:
        return self.properties["args"].value  # type: ignore[attr-defined]

    def argument(self, name: str) -> Any:
        return map_leaves(self._stored[_positions(type(self))[name]], self._resolve)

    @property
    def arguments(self) -> dict[str, Any]:
        """Every argument by name, with SSA values in place."""
        return dict(zip(signature(type(self)), map_leaves(self._stored, self._resolve), strict=True))

    @property
    def result(self) -> OpResult:
        return self.results[0]

    @property
    def type(self) -> TensorType:
        return tensor(self.results[0])

    @property
    def symbols(self) -> frozenset[str]:
        """The symbols in the op's arguments and result types."""
        in_arguments = (leaf.symbols for leaf in leaves(self._stored) if isinstance(leaf, Expr))
        return frozenset().union(*in_arguments, *map(symbols_of, self.result_types))

    def changed(self, *, type: Attribute | Sequence[Attribute] | None = None, **named: Any) -> Self:
        """A new op like this one but for the given arguments and result type."""
        result_types = self.result_types if type is None else type
        regions = [region.clone() for region in self.regions]
        new = self.__class__(type=result_types, regions=regions, **(self.arguments | named))
        new.attributes = discardable(self)
        return new

    def flops(self, sizes: Bindings) -> int:
        """Twice its multiplications, for an op that is mostly products; 0 for any other."""
        return 0

    def check(self) -> None:
        """Verifies what is particular to the op. Every argument is already of its declared kind."""

    def verify_(self) -> None:
        try:
            self.verify_alone()
        except VerifyException as error:
            raise VerifyException(f"{self.name}: {error}") from None
        previous = self.prev_op
        while previous is not None and not isinstance(previous, SignatureOp):
            previous = previous.prev_op
        # xDSL has no hook for a block, so its first op of ours checks it.
        if previous is None and self.parent is not None:
            verify_block(self.parent)

    def verify_alone(self) -> None:
        """The checks that need no surrounding block."""
        stored, params = self._stored, signature(type(self))
        require(isinstance(stored, tuple) and len(stored) == len(params), f"takes {len(params)} arguments")
        slots = [leaf.index for leaf in leaves(stored) if isinstance(leaf, Slot)]
        require(slots == list(range(len(self.operands))), "the arguments must name each operand once, in order")
        for name, value in self.arguments.items():
            kind = params[name].kind
            require(kind.accepts(value), f"'{name}' must be {kind.description}")
        if self.RESULTS is not None:
            tensors = [isinstance(result.type, TensorType) for result in self.results]
            require(tensors == [True] * self.RESULTS, f"must return {self.RESULTS} tensor(s)")
        if not self.READS_PACKED:
            types = (*self.operand_types, *self.result_types)
            require(not any(isinstance(t, TensorType) and t.packing for t in types), "takes no packed tensor")
        self.check()

    @classmethod
    def parse_head(cls, parser: Parser) -> tuple[list[Any], dict[str, Any]]:
        return parse_arguments(parser)

    def print_head(self, printer: Printer) -> None:
        positional: list[Any] = []
        named: list[tuple[str, Any]] = []
        for position, (param, value) in enumerate(
            zip(signature(type(self)).values(), self.arguments.values(), strict=True)
        ):
            if type(value) is type(param.default) and repr(value) == repr(param.default):
                continue
            if param.keyword or position != len(positional):
                named.append((param.key, value))
            else:
                positional.append(value)
        print_arguments(printer, positional, named)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        positional, named = cls.parse_head(parser)
        attributes = parse_attributes(parser, has_region=bool(cls.get_irdl_definition().regions))
        types: list[Attribute] = []
        if parser.parse_optional_punctuation(":"):
            types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        regions = [parser.parse_region() for _ in cls.get_irdl_definition().regions]
        try:
            op = cls(
                type=types,
                regions=regions,
                **dict(zip(signature(cls), cls._bind(positional, named), strict=True)),
            )
        except TypeError as error:
            parser.raise_error(str(error), start)
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        self.print_head(printer)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        if self.results:
            printer.print_string(" : ")
            printer.print_list(self.result_types, printer.print_attribute)
        for region in self.regions:
            printer.print_string(" ")
            printer.print_region(region)


class ExtendedOp(SignatureOp):
    """Has a parameter that version 0.1 lacked. Generic text lists every argument, so older text gets its default."""

    ADDED: ClassVar[str]

    @classmethod
    def create(cls, **parts: Any) -> Self:
        op, params = super().create(**parts), signature(cls)
        stored = getattr(op.properties.get("args"), "value", None)
        if isinstance(stored, tuple) and len(stored) == len(params) - 1:
            position = _positions(cls)[cls.ADDED]
            op.bound = LiteralAttr.of((*stored[:position], params[cls.ADDED].default, *stored[position:]))
        return op


def first_invalid(ops: Iterable[Operation]) -> str | None:
    """The name of the first op that fails the checks that need no block, and why it does."""
    for op in ops:
        try:
            if isinstance(op, SignatureOp):
                op.verify_alone()
        except VerifyException as error:
            return f"{op.name}: {error}"
    return None
