"""The types of values: `!fx.tensor<f32[8, s0] strides [1, 8]>`, `!fx.scalar<s0>` and `!fx.opaque`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from xdsl.ir import Attribute, Data, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from fxdnn.dialects.support.errors import suggestion
from fxdnn.dialects.support.sizes import SYMBOL, Bindings, Expr, Size, evaluate, parse_size, product
from fxdnn.dialects.support.strides import Sizes, axis_order, canonical_strides, channels_last_order, dense_strides

MAX_RANK = 64
MAX_SIZE = 2**63 - 1


class DType(NamedTuple):
    torch_name: str
    bytes: int


DTYPES: dict[str, DType] = {
    "bool": DType("bool", 1),
    **{f"f{bits}": DType(f"float{bits}", bits // 8) for bits in (16, 32, 64)},
    "bf16": DType("bfloat16", 2),
    **{f"i{bits}": DType(f"int{bits}", max(bits // 8, 1)) for bits in (*range(1, 9), 16, 32, 64)},
    **{f"ui{bits}": DType(f"uint{bits}", max(bits // 8, 1)) for bits in (*range(1, 9), 16, 32, 64)},
    **{f"c{bits}": DType(f"complex{bits}", bits // 8) for bits in (32, 64, 128)},
    "bc32": DType("bcomplex32", 4),  # Since PyTorch 2.14.
    **{f"f8{k}": DType(f"float8_{k}", 1) for k in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")},
    "f4e2m1fn_x2": DType("float4_e2m1fn_x2", 1),
    **{name: DType(name, 1) for name in ("qint8", "quint8", "quint4x2", "quint2x4")},
    **{name: DType(name, 1) for name in ("bits1x8", "bits2x4", "bits4x2", "bits8")},
    "qint32": DType("qint32", 4),
    "bits16": DType("bits16", 2),
}
HALVES = frozenset({"f16", "bf16"})
FLOATS = HALVES | {"f32", "f64"}
INTEGERS = frozenset({"ui8", "i8", "i16", "i32", "i64"})
# The dtypes of structured ops. Tensors of any other go through `fx.call`.
ORDINARY = FLOATS | INTEGERS | {"bool"}

_PACKING = re.compile(r"([a-lA-L]+)((?:[1-9]\d{0,3}[a-l])+)")


class TensorSpec(NamedTuple):
    dtype: str
    shape: Sizes
    strides: Sizes
    packing: str


def parse_dimension(parser: AttrParser) -> Size:
    """`8`, `s0` or `"2*s0"`."""
    start = parser.pos
    if (number := parser.parse_optional_integer(allow_boolean=False)) is not None:
        return number
    text = parser.parse_identifier_or_str_literal()
    try:
        return parse_size(text)
    except ValueError as error:
        parser.raise_error(str(error), start)


def dimension_text(size: Size) -> str:
    return str(size) if isinstance(size, int) or SYMBOL.fullmatch(size.text) else f'"{size}"'


def _list_text(sizes: Sizes) -> str:
    return f"[{', '.join(map(dimension_text, sizes))}]"


@irdl_attr_definition
class TensorType(Data[TensorSpec], TypeAttribute):
    """A CPU tensor: dtype, shape, and either strides (contiguous if left out) or a oneDNN blocked format."""

    name = "fx.tensor"

    @staticmethod
    def of(dtype: str, shape: Sequence[Size], strides: Sequence[Size] | None = None) -> TensorType:
        strides = dense_strides(shape) if strides is None else canonical_strides(shape, strides)
        return TensorType(TensorSpec(dtype, tuple(shape), strides, ""))

    @property
    def dtype(self) -> str:
        return self.data.dtype

    @property
    def shape(self) -> Sizes:
        return self.data.shape

    @property
    def strides(self) -> Sizes:
        return self.data.strides

    @property
    def packing(self) -> str:
        """A oneDNN format tag such as `ABcd16b16a`. Only oneDNN ops can read a packed tensor."""
        return self.data.packing

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def numel(self) -> Size:
        return product(self.shape)

    @cached_property
    def symbols(self) -> frozenset[str]:
        sizes = self.shape + self.strides
        return frozenset().union(*(size.symbols for size in sizes if isinstance(size, Expr)))

    @property
    def order(self) -> tuple[int, ...]:
        """The axes from outermost to innermost in memory."""
        return axis_order(self.shape, self.strides)

    @property
    def is_contiguous(self) -> bool:
        return self == self.dense()

    @property
    def is_dense(self) -> bool:
        """Whether the elements fill their memory, with no gap and no overlap, in any order of axes."""
        return self == self.dense(self.order)

    @property
    def nbytes(self) -> Size:
        """The memory that the tensor spans, gaps and a packing's padding included."""
        elements: Size
        if 0 in self.shape:
            return 0
        if self.packing:
            blocks = [1] * self.rank
            for count, letter in re.findall(r"(\d+)([a-l])", self.packing):
                blocks[ord(letter) - ord("a")] *= int(count)
            elements = product(
                parse_size(f"({size} + {block - 1}) // {block}") * block
                if isinstance(size, Expr)
                else -(-size // block) * block
                for size, block in zip(self.shape, blocks, strict=True)
            )
        else:
            elements = sum(((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True)), 1)
        return elements * DTYPES[self.dtype].bytes

    def dense(self, order: Sequence[int] | None = None) -> TensorType:
        return TensorType.of(self.dtype, self.shape, dense_strides(self.shape, order))

    def channels_last(self) -> TensorType:
        return self.dense(channels_last_order(self.rank))

    def packed(self, packing: str) -> TensorType:
        return TensorType(self.dense().data._replace(packing=packing))

    def with_dtype(self, dtype: str) -> TensorType:
        return TensorType(self.data._replace(dtype=dtype))

    def bound(self, bindings: Bindings) -> TensorType:
        """This type with numbers in place of its symbols."""
        if not self.symbols:
            return self
        shape, strides = ([evaluate(size, bindings) for size in sizes] for sizes in (self.shape, self.strides))
        plain = TensorType.of(self.dtype, shape, strides)
        return plain.packed(self.packing) if self.packing else plain

    def verify(self) -> None:
        if self.dtype not in DTYPES:
            raise VerifyException(f"unknown dtype '{self.dtype}'{suggestion(self.dtype, DTYPES)}")
        if not all(isinstance(size, Expr) or 0 <= size <= MAX_SIZE for size in self.shape + self.strides):
            raise VerifyException("sizes and strides must lie between 0 and 2**63 - 1")
        if self.packing:
            parts = _PACKING.fullmatch(self.packing)
            axes = [chr(ord("a") + axis) for axis in range(self.rank)]
            if (
                parts is None
                or sorted(parts[1].lower()) != axes
                or set(re.findall("[a-l]", parts[2])) != {c.lower() for c in parts[1] if c.isupper()}
            ):
                raise VerifyException(f"'{self.packing}' is not a blocked format of rank {self.rank}")

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> TensorSpec:
        def sizes() -> list[Size]:
            return parser.parse_comma_separated_list(parser.Delimiter.SQUARE, lambda: parse_dimension(parser))

        start = parser.pos
        with parser.in_angle_brackets():
            dtype, shape = parser.parse_identifier(), sizes()
            strides = sizes() if parser.parse_optional_keyword("strides") else None
            packed = strides is None and parser.parse_optional_keyword("packed")
            packing = parser.parse_str_literal() if packed else ""
        if len(shape) > MAX_RANK:
            parser.raise_error(f"a tensor has at most {MAX_RANK} axes", start)
        if strides is not None and len(strides) != len(shape):
            parser.raise_error(f"{len(shape)} sizes but {len(strides)} strides", start)
        try:
            plain = cls.of(dtype, shape, strides)
            return (plain.packed(packing) if packing else plain).data
        except VerifyException as error:
            parser.raise_error(str(error), start)

    @cached_property
    def text(self) -> str:
        """The type without its dialect's wrapping, as messages show it."""
        text = self.dtype + _list_text(self.shape)
        if self.packing:
            return f'{text} packed "{self.packing}"'
        return text if self.is_contiguous else f"{text} strides {_list_text(self.strides)}"

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.text}>")


@irdl_attr_definition
class ScalarType(Data[Size], TypeAttribute):
    """A Python number. Its type is its value in symbols, so ops name it by that and not as an operand."""

    name = "fx.scalar"

    @property
    def symbols(self) -> frozenset[str]:
        return self.data.symbols if isinstance(self.data, Expr) else frozenset()

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Size:
        with parser.in_angle_brackets():
            return parse_dimension(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{dimension_text(self.data)}>")


@irdl_attr_definition
class OpaqueType(ParametrizedAttribute, TypeAttribute):
    """Anything that only PyTorch looks into: a sparse or meta tensor, a generator, a script object."""

    name = "fx.opaque"


def symbols_of(type: Attribute) -> frozenset[str]:
    return type.symbols if isinstance(type, TensorType | ScalarType) else frozenset()


def size_in_bytes(type: Attribute, bindings: Bindings) -> int:
    """The memory that a value of this type spans; 0 for anything but a tensor."""
    return evaluate(type.nbytes, bindings) if isinstance(type, TensorType) else 0


def tensor(value: SSAValue) -> TensorType:
    """The type of a value that must be a tensor."""
    if not isinstance(type := value.type, TensorType):
        raise VerifyException(f"expected a tensor, not {type}")
    return type
