"""The ops inside a `vec.kernel`. Each reads as a call, whose arguments may be expressions (see `syntax`).

An op says here what it takes. One that stands for many instructions has its code in `builder.EXPANSIONS`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, ClassVar, Self

from xdsl.dialects import builtin
from xdsl.ir import Attribute, ParametrizedAttribute, Region, SSAValue, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, NoTerminator, Pure

from fxdnn.dialects.native import dtypes
from fxdnn.dialects.native.builder import ELEMENTWISE, Type, Value, Values, bits, compact, result_type, type_of
from fxdnn.dialects.native.dot_products import WIDTHS
from fxdnn.dialects.pointwise import FUNCTIONS
from fxdnn.dialects.support.base import (
    ANYTHING,
    BOOL,
    COUNT,
    INDEX,
    REQUIRED,
    Kind,
    Param,
    one_of,
    option,
    parse_attributes,
    require,
    signature,
)
from fxdnn.dialects.support.literals import LiteralAttr, Slot, leaves, map_leaves
from fxdnn.dialects.support.types import ORDINARY
from fxdnn.dialects.vec.syntax import parse_expression, print_expression


@irdl_attr_definition
class AddressType(ParametrizedAttribute, TypeAttribute):
    """An address, to which offsets in bytes are added. A kernel's tensors serve as the addresses of their starts."""

    name = "vec.ptr"


SCALARS: dict[str, Any] = {f"i{width}": builtin.IntegerType(width) for width in (1, 8, 16, 32, 64)}
SCALARS |= {"f16": builtin.f16, "f32": builtin.f32, "f64": builtin.f64, "ptr": AddressType()}
_KINDS = {type: kind for kind, type in SCALARS.items()}
MOST_LANES = 1024


@cache
def ir_type(type: Type) -> Attribute:
    scalar = SCALARS[type.kind]
    return scalar if type.lanes == 1 and not type.tile else builtin.VectorType(scalar, [*type.tile, type.lanes])


@cache
def value_type(type: Attribute) -> Type:
    is_vector = isinstance(type, builtin.VectorType)
    element, shape = (type.element_type, type.get_shape()) if isinstance(type, builtin.VectorType) else (type, (1,))
    fits = 0 < len(shape) <= 3 and all(0 < n <= MOST_LANES for n in shape) and (shape != (1,) or not is_vector)
    require(element in _KINDS and fits, f"a kernel cannot use the type {type}")
    return Type(_KINDS[element], shape[-1], tuple(shape[:-1]))


class VecOp(IRDLOperation):
    """Keeps all arguments in one property, with slots where its operands go."""

    inputs = var_operand_def()
    outputs = var_result_def()
    bound = prop_def(LiteralAttr, prop_name="args")

    FITS: ClassVar[Callable[..., Any]]
    """Takes the result's type, or None if it has none, and the arguments. Says whether they go together."""
    RUN: ClassVar[Callable[..., Any] | None] = None
    """Takes the same and emits the op, if that is more than a step of its name."""
    BODY: ClassVar[tuple[str, ...]] = ()
    """The kinds of its region's arguments."""

    @classmethod
    def _is_let(cls) -> bool:
        """That alone has no parameters, but an argument for each result."""
        return cls is OPS["let"]

    @classmethod
    def of(cls, arguments: Sequence[Any], types: Sequence[Attribute], regions: Sequence[Region] = ()) -> Self:
        operands: list[SSAValue] = []

        def to_slot(leaf: Any) -> Any:
            if not isinstance(leaf, SSAValue):
                return leaf
            operands.append(leaf)
            return Slot(len(operands) - 1)

        properties = {"args": LiteralAttr.of(map_leaves(arguments, to_slot))}
        return cls.create(operands=operands, result_types=types, properties=properties, regions=regions)

    @property
    def arguments(self) -> tuple[Any, ...]:
        operands = tuple(self.operands)
        return map_leaves(self.bound.value, lambda leaf: operands[leaf.index] if isinstance(leaf, Slot) else leaf)

    def verify_(self) -> None:
        """The `vec.kernel` checks the types, which follow from those of the values before."""
        stored, count = self.bound.value, len(self.results if self._is_let() else signature(type(self)))
        require(isinstance(stored, tuple) and len(stored) == count, f"{self.name}: takes {count} argument(s)")
        slots = [leaf.index for leaf in leaves(stored) if isinstance(leaf, Slot)]
        require(slots == list(range(len(self.operands))), f"{self.name}: must name each operand once, in order")
        parent = self.parent_op()
        while parent is not None and parent.name != "vec.kernel":
            parent = parent.parent_op()
        require(parent is not None, f"{self.name}: belongs in a vec.kernel")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start, params = parser.pos, signature(cls)
        positional: list[Any] = []
        named: dict[str, Any] = {}

        def argument() -> None:
            word = parser.parse_optional_identifier()
            if word is not None and parser.parse_optional_punctuation("="):
                if word not in list(params)[len(positional) :] or word in named:
                    parser.raise_error(f"{cls.name} cannot take '{word}' here", start)
                named[word] = parse_expression(parser)
            elif named:
                parser.raise_error("an argument without a name follows one with a name", start)
            else:
                positional.append(parse_expression(parser, word))

        parser.parse_comma_separated_list(parser.Delimiter.PAREN, argument)
        for name, param in list(params.items())[len(positional) :]:
            if name not in named and param.default is REQUIRED:
                parser.raise_error(f"{cls.name} needs '{name}'", start)
            positional.append(named.get(name, param.default))
        attributes = parse_attributes(parser, has_region=False)
        types: list[Attribute] = [builtin.i64] * len(positional) if cls._is_let() else []
        if parser.parse_optional_punctuation(":"):
            types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        regions = []
        if cls.BODY:
            parser.parse_keyword("as")
            names = parser.parse_comma_separated_list(
                parser.Delimiter.PAREN, lambda: parser.parse_argument(expect_type=False)
            )
            if len(names) != len(cls.BODY):
                parser.raise_error(f"the region of {cls.name} has {len(cls.BODY)} arguments", start)
            regions = [parser.parse_region([n.resolve(SCALARS[k]) for n, k in zip(names, cls.BODY, strict=True)])]
        op = cls.of(positional, types, regions)
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        params, arguments = signature(type(self)), self.arguments
        shown = [("", item) for item in arguments] if len(params) != len(arguments) else []
        for (name, param), item in zip(params.items(), () if shown else arguments, strict=False):
            if not param.keyword or param.default is REQUIRED or repr(item) != repr(param.default):
                shown.append((f"{name} = " * param.keyword, item))

        def argument(pair: tuple[str, Any]) -> None:
            printer.print_string(pair[0])
            print_expression(printer, pair[1])

        with printer.in_parens():
            printer.print_list(shown, argument)
        printer.print_op_attributes(self.attributes, print_keyword=True)
        if self.results and (not self._is_let() or any(type != builtin.i64 for type in self.result_types)):
            printer.print_string(" : ")
            printer.print_list(self.result_types, printer.print_attribute)
        for region in self.regions:
            printer.print_string(" as ")
            with printer.in_parens():
                printer.print_list(region.block.args, printer.print_ssa_value)
            printer.print_string(" ")
            printer.print_region(region, print_entry_block_args=False)


class ValueKind(Kind[Any]):
    """A kind for which `3` and `true` stand for constants, and not for Python's own."""


def _value(description: str, accepts: Callable[[Value], bool]) -> ValueKind:
    return ValueKind(description, lambda item: isinstance(item, Value) and accepts(item))


VALUE = _value("a value", lambda v: True)
VALUES = ValueKind("a list of values", VALUE.list().accepts)
NUMBERS = _value("a number or a vector of numbers", lambda v: v.kind != "ptr")
VECTOR = _value("a vector", lambda v: v.lanes > 1)
MASK = _value("an i1 or a vector of them", lambda v: v.kind == "i1")
ADDRESS = _value("an address", lambda v: v.type == Type("ptr"))
ADDRESSES = _value("an address or a vector of them", lambda v: v.kind == "ptr")
I64 = Kind[Any]("an i64", lambda v: type(v) is int or (isinstance(v, Value) and v.type == Type("i64")))
I1 = Kind[Any]("an i1", lambda v: type(v) is bool or (isinstance(v, Value) and v.type == Type("i1")))
SMALL = Kind[int]("an integer from 1 to 256", lambda v: type(v) is int and 0 < v <= 256)
TILE = Kind[Any](
    "a tile, or equally long lists of vectors of one type",
    lambda v: VECTOR.list().list().accepts(v) and len({(len(row), x.type) for row in v for x in row}) == 1 and all(v),
)
STREAMS = Kind[Any](
    "a list of addresses and the bytes of a step",
    lambda v: isinstance(v, tuple) and len(v) == 2 and ADDRESS.list().accepts(v[0]) and I64.accepts(v[1]),
)
DTYPE = one_of(*sorted(ORDINARY))

OPS: dict[str, type[VecOp]] = {}
"""By the name of the step."""


def define(
    name: str,
    description: str,
    fits: Callable[..., Any] = lambda type, *_: type is None,
    run: Callable[..., Any] | None = None,
    traits: Sequence[Any] = (),
    body: tuple[str, ...] = (),
    /,
    **params: Kind[Any] | Param[Any],
) -> None:
    fields: dict[str, Any] = {key: p if isinstance(p, Param) else Param(p) for key, p in params.items()}
    fields |= {"name": f"vec.{name}", "__doc__": description, "__module__": __name__, "BODY": body}
    fields |= {"FITS": staticmethod(fits), "RUN": run and staticmethod(run), "traits": traits_def(*traits)}
    fields |= {"__annotations__": dict.fromkeys(("BODY", "FITS", "RUN"), ClassVar[Any])}
    fields |= {"region": region_def("single_block")} if body else {}
    OPS[name] = irdl_op_definition(type(f"{name.title().replace('_', '')}Op", (VecOp,), fields))


def _has_result(type: Type | None, *_: Any) -> bool:
    return type is not None


def _is_loadable(type: Type | None, *_: Any) -> bool:
    return type is not None and type.kind != "i1" and not type.tile


def _gives(code: Callable[..., Any]) -> Callable[..., bool]:
    """For a function that is `compact`."""
    return lambda type, *arguments: type == result_type(code.__name__, *arguments)


@compact
def pointwise(function: str, values: Values) -> Value:
    return FUNCTIONS[function].emit(*values)


_PURE = (Pure(),)
define(
    "let",
    """Names expressions, such as `min(%end - %i, 6)`, `%x + 4 * s0` or `f32x8(0.0)`. Without types, each is an i64.

    An expression may stand for any argument of a `vec` op.
    """,
    _has_result,
    None,
    _PURE,
)
for _name, (_count, _) in ELEMENTWISE.items():
    define(
        _name,
        """Arithmetic in each lane, on operands of one kind. Scalars and literal numbers are broadcast.

        Integers compare and shift as signed, but `below`, `div` and `mod` take them as unsigned. `ne` is the only
        comparison that holds for NaN. `round` rounds to even, and `fma` rounds once where the CPU can.
        """,
        _has_result,
        None,
        _PURE,
        **dict.fromkeys("xyz"[:_count], ANYTHING),
    )
define(
    "select",
    "`then` in the lanes where the mask is true, and `otherwise` in the others.",
    _has_result,
    None,
    _PURE,
    mask=MASK,
    then=ANYTHING,
    otherwise=ANYTHING,
)
define("any", "Whether a lane is true.", _has_result, lambda type, mask: mask.any(), _PURE, mask=MASK)
define(
    "cast",
    "The same numbers as another kind. Floats truncate towards zero.",
    lambda type, x, _: type and type.kind != "ptr",
    lambda type, x, unsigned: x.to(type.kind, unsigned=unsigned),
    _PURE,
    x=NUMBERS,
    unsigned=option(BOOL, False),
)
define(
    "bitcast",
    "The same bits as another type.",
    lambda type, x: type and type.kind != "ptr" and type.lanes * bits(type.kind) == x.lanes * bits(x.kind),
    lambda type, x: x.bitcast(type.kind),
    _PURE,
    x=NUMBERS,
)
define(
    "shuffle",
    "The listed lanes of `x` followed by `other`.",
    lambda type, x, picks, other: picks and max(picks) < 2 * x.lanes and (other is None or other.type == x.type),
    lambda type, x, picks, other: x.shuffle(picks, other),
    _PURE,
    x=VECTOR,
    picks=INDEX.list(),
    other=option(VECTOR.or_none(), None),
)
define("extract", "One lane.", _has_result, lambda type, x, lane: x.lane(lane), _PURE, x=VECTOR, lane=I64)
define(
    "insert",
    "A vector with one lane replaced.",
    lambda type, x, scalar, lane: scalar.type == Type(x.kind),
    lambda type, x, scalar, lane: x.with_lane(lane, scalar),
    _PURE,
    x=VECTOR,
    scalar=VALUE,
    lane=I64,
)
define(
    "first_lanes",
    "A mask of the first `count` lanes. The count is below 2³¹, and may exceed the width.",
    lambda type, _: type and type.kind == "i1" and not type.tile,
    None,
    _PURE,
    count=I64,
)
define(
    "pointwise",
    "The vector code of the pointwise function of that name, such as `gelu`.",
    _gives(pointwise),
    None,
    _PURE,
    function=Kind[str]("the name of a pointwise function", lambda v: isinstance(v, str) and v in FUNCTIONS),
    values=VALUES,
)
for _code in (dtypes.unpack, dtypes.convert, dtypes.pack):
    define(
        _code.__name__,
        """`unpack` makes registers of what memory holds for a dtype, and `pack` does the reverse.

        `convert` casts registers to a dtype, as PyTorch does. Registers hold f16 and bf16 as f32, and small integers
        as i32.
        """,
        _gives(_code),
        None,
        _PURE,
        x=NUMBERS,
        dtype=DTYPE,
    )
define("load", "Reads adjacent elements.", _is_loadable, address=ADDRESS)
define("store", "Writes adjacent elements.", lambda t, _, x: not t and _is_loadable(x.type), address=ADDRESS, x=VALUE)
_LANES: dict[str, Any] = {"count": option(I64.or_none(), None), "stride": option(I64, 1)}
define(
    "masked_load",
    "Reads the first `count` lanes, `stride` elements apart or at a vector of addresses. The others are zero.",
    lambda type, address, *_: _is_loadable(type) and type.lanes > 1 and address.lanes in (1, type.lanes),
    address=ADDRESSES,
    **_LANES,
)
define(
    "masked_store",
    "Writes the first `count` lanes, `stride` elements apart or at a vector of addresses.",
    lambda type, address, x, *_: not type and _is_loadable(x.type) and address.lanes in (1, x.lanes),
    address=ADDRESSES,
    x=VECTOR,
    **_LANES,
)
define(
    "prefetch",
    "Asks for cache lines. Any address will do, even an invalid one.",
    address=ADDRESS,
    lines=option(SMALL, 1),
)


FACTORS = {"f32": ("f32", "bf16", "f16"), "i8": ("i8", "ui8", "ui4"), "i8_pairs": ("i8", "ui8"), "i16": ("i8", "ui8")}
FACTORS["bf16"] = ("bf16",)
"""For each dtype of the left operand of `vec.matmul`, those of the right one."""


def _is_product(type: Type | None, left: Any, right: Any, depth: Any, sums: Any, counts: Any, *rest: Any) -> bool:
    dtype, *_, left_dtype = rest
    return (
        type is not None
        and dtype in FACTORS[left_dtype]
        and (type.lanes > 1 if left_dtype == "f32" else type.lanes in WIDTHS)
        and type[::2] == ("f32" if left_dtype in ("f32", "bf16") else "i32", (len(left[0]), len(right[0])))
        and (sums is None or type_of(sums) == type)
        and (counts is None or len(counts) == len(right[0]))
    )


define(
    "matmul",
    """A micro-kernel: `sums + left @ right` in `depth` steps, for a tile of sums that stays in registers.

    Each step multiplies the number at each address of `left` with the vector at each address of `right`, and
    prefetches from each of `prefetch`. Then the addresses advance by their steps. The vectors are of `dtype`, have
    their elements `stride` apart, and are masked by `counts`. Without `sums`, the tile starts at zero. The
    unrolled steps take turns among `chains` copies of the tile, which hides latency where it is small.

    If `left_dtype` is an integer, the sums are 4, 8 or 16 lanes of i32. A lane of `right` is then four bytes, and a
    step adds their products with as many adjacent numbers of `left`. For "ui4" those are eight: the first four meet the
    bytes' low halves. "i8_pairs" is i8 of which each aligned two add up to at most 128 in magnitude. Of four numbers
    in "i16", the first two meet the even bytes.

    If both dtypes are "bf16", the sums are 4, 8 or 16 lanes of f32. A lane of `right` is then four numbers, and a step
    adds their products with four adjacent numbers of `left`. It may take denormals for zero.
    """,
    _is_product,
    left=STREAMS,
    right=STREAMS,
    depth=I64,
    sums=option(TILE.or_none(), None),
    counts=option(I64.or_none().list().or_none(), None),
    dtype=option(one_of(*FACTORS["f32"], *FACTORS["i8"]), "f32"),
    stride=option(I64, 1),
    unroll=option(SMALL, 1),
    chains=option(SMALL, 1),
    prefetch=option(STREAMS.list(), ()),
    left_dtype=option(one_of(*FACTORS), "f32"),
)
define(
    "dot",
    "Adds to each lane of `sums` the products of the four signed bytes in that lane of `x` and of `y`. All are i32.",
    lambda type, *values: type and type.kind == "i32" and type.lanes in WIDTHS and {v.type for v in values} == {type},
    None,
    _PURE,
    sums=VECTOR,
    x=VECTOR,
    y=VECTOR,
)
define(
    "store_tile",
    "Writes the rows of a tile `step` bytes apart. If `add` holds, it adds them to what is there.",
    lambda type, _, tile, *rest: type is None and tile[0][0].kind == "f32",
    address=ADDRESS,
    tile=TILE,
    step=I64,
    add=option(I1, False),
)
define(
    "transposed",
    "The columns of a square of vectors.",
    lambda type, rows: rows and type == type_of(rows) and {row.type for row in rows} == {Type(type.kind, len(rows))},
    None,
    _PURE,
    rows=VECTOR.list(),
)
define(
    "reduce",
    "Combines the halves of a vector until it has the result's lanes.",
    lambda type, _, x: (
        type and type == Type(x.kind, type.lanes) and (x.lanes / type.lanes) in (2, 4, 8, 16, 32, 64, 128)
    ),
    None,
    _PURE,
    reducer=one_of("sum", "max", "max_skipping_nan", "max_magnitude"),
    x=VECTOR,
)
define(
    "runs",
    """Covers the items from `begin` to `end`, which lie in lines of `length`, with runs of at most `most`.

    The region's arguments are a run's line, its first item in that line, and its count.
    """,
    lambda type, *_: type is None,
    None,
    (NoTerminator(),),
    ("i64", "i64", "i64"),
    begin=I64,
    end=I64,
    length=I64,
    most=option(COUNT.or_none(), None),
)
define(
    "parallel",
    """Runs its region, whose arguments are a begin, an end and scratch memory, on ranges that cover `count` items.

    If `threaded` holds, each thread takes one range. The count may use no value, and the region only the kernel's
    tensors.
    """,
    lambda type, *_: type is None,
    None,
    (NoTerminator(),),
    ("i64", "i64", "ptr"),
    count=I64,
    threaded=option(I1),
)
define(
    "thread",
    "Which of the threads of its `vec.parallel` this is, from 0. Their scratch memories lie in that order, end to end.",
    lambda type: type == Type("i64"),
)
define(
    "threads",
    "How many threads run its `vec.parallel`. Outside one, there is one thread.",
    lambda type: type == Type("i64"),
)
define(
    "barrier",
    """Waits until every thread of the `vec.parallel` has come here, and then sees what they wrote.

    All must come equally often, even those with an empty range. A thread that runs alone must skip it.
    """,
)
define(
    "return",
    "Ends a kernel with a status, of which 0 is success.",
    lambda type, _: type is None,
    None,
    (IsTerminator(),),
    status=_value("an i32", lambda v: v.type == Type("i32")),
)
