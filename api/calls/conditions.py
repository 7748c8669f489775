"""Says in the arguments' own terms which sizes a module does not take, though the user allowed them."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute

from fxdnn.calls.specialization import Specialization, signature_of
from fxdnn.dialects.functions import symbol_table
from fxdnn.dialects.support.sizes import SYMBOL, Expr, Size, parse_size
from fxdnn.dialects.support.types import ScalarType, TensorType


def _sizes(name: str, type: Attribute) -> dict[str, Size]:
    if isinstance(type, TensorType):
        return {f"{name}.shape[{axis}]": size for axis, size in enumerate(type.shape)}
    return {name: type.data} if isinstance(type, ScalarType) else {}


def conditions(variant: Specialization, allowed: ModuleOp, covered: Collection[Expr] = ()) -> Iterator[str]:
    """`allowed` declares the inputs as the user did. Other modules stand ready where the `covered` guards fail."""
    declared, actual, strides = (dict[str, Size]() for _ in range(3))
    signature = signature_of(allowed)
    for name, type, place in zip(signature.names, signature.types, variant.places, strict=True):
        declared |= _sizes(name, type)
        actual |= _sizes(name, own := variant.signature.types[place])
        if isinstance(own, TensorType):
            strides |= {f"{name}.stride({axis})": step for axis, step in enumerate(own.strides)}
    names = {str(size): place for place, size in reversed([*actual.items(), *strides.items()])}

    def spelled(size: Size) -> str:
        return SYMBOL.sub(lambda symbol: names.get(symbol[0], symbol[0]), str(size))

    theirs, ours, seen = symbol_table(allowed), symbol_table(variant.module), set()
    for axis_name, size in actual.items():
        if not isinstance(wanted := declared[axis_name], Expr) or not wanted.is_symbol or wanted in seen:
            continue
        seen.add(wanted)
        if spelled(size) != axis_name:
            yield f"{axis_name} == {spelled(size)}"
        elif (found := ours.get(str(size))) and (given := theirs.get(str(wanted))):
            yield from [f"{axis_name} >= {found.low}"] * (found.low not in (None, given.low))
            yield from [f"{axis_name} <= {found.high}"] * (found.high not in (None, given.high))
    positive = {parse_size(f"{name} >= 1") for name in ours}
    for guard in variant.signature.guards:
        if guard not in positive and guard not in covered:
            text = spelled(guard)
            yield text[1:-1] if text.startswith("(") else text
    if any(info.low is None for info in ours.values()):
        yield "no size is 0"
