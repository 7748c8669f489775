"""How a kernel computes, apart from what: `schedule<tile = [6, 2], k_block = 384>`.

Each kind of definition says which fields it has and what they may hold. No field depends on another or on the CPU
for its validity, so a schedule may leave out any of them, and is right on every machine.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from fxdnn.dialects.kernel.isa import ISAS
from fxdnn.dialects.support.base import COUNT, INDEX, Kind, require
from fxdnn.dialects.support.errors import suggestion
from fxdnn.dialects.support.literals import Literal, parse_literal, print_literal

Schedule = Mapping[str, Any]
Fields = dict[str, Kind[Any]]


def between(low: int, high: int) -> Kind[int]:
    return Kind(f"an integer from {low} to {high}", lambda v: type(v) is int and low <= v <= high)


def among(*choices: int) -> Kind[int]:
    return Kind(" or ".join(map(str, choices)), lambda v: type(v) is int and v in choices)


def multiple_of(unit: int) -> Kind[int]:
    return Kind(f"a positive multiple of {unit}", lambda v: COUNT.accepts(v) and v % unit == 0)


def tile(most_vectors: int = 8) -> Kind[tuple[int, int]]:
    def accepts(value: Any) -> bool:
        is_pair = COUNT.list().accepts(value) and len(value) == 2
        return is_pair and value[1] <= most_vectors and any(isa.holds(*value) for isa in ISAS.values())

    registers = max(isa.registers for isa in ISAS.values())
    return Kind(f"[rows, vectors], with at most {most_vectors} vectors, that fit in {registers} registers", accepts)


UNROLL = between(1, 8)
THREAD_SPLIT: Fields = {"grain": between(1, 1 << 30), "parallel_from": INDEX}
"""Each thread takes a multiple of `grain` items. With less work than `parallel_from`, the calling thread takes all."""


@irdl_attr_definition
class ScheduleAttr(Data[Literal]):
    """The tiles, blocks, unrolling and thread split of a kernel: `#kernel.schedule<tile = [6, 2], unroll = 4>`."""

    name = "kernel.schedule"

    @staticmethod
    def of(schedule: Schedule) -> ScheduleAttr:
        return ScheduleAttr(Literal(tuple(schedule.items())))

    @property
    def fields(self) -> dict[str, Any]:
        return dict(self.data.value)

    def check(self, known: Fields) -> None:
        for name, value in self.data.value:
            require(name in known, f"its schedule has no field '{name}'{suggestion(name, known)}")
            require(known[name].accepts(value), f"its schedule's '{name}' must be {known[name].description}")

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Literal:
        fields: dict[str, Any] = {}

        def field() -> None:
            if (name := parser.parse_identifier()) in fields:
                parser.raise_error(f"the schedule gives '{name}' twice")
            parser.parse_punctuation("=")
            fields[name] = parse_literal(parser)

        parser.parse_comma_separated_list(parser.Delimiter.ANGLE, field)
        return Literal(tuple(fields.items()))

    def print_parameter(self, printer: Printer) -> None:
        def field(item: tuple[str, Any]) -> None:
            printer.print_string(f"{item[0]} = ")
            print_literal(printer, item[1])

        with printer.in_angle_brackets():
            printer.print_list(self.data.value, field)
