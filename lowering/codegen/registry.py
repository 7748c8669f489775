"""How a kind of kernel gets its generator, its cost rule and the schedules that the autotuner tries.

Ours register for a class of definitions, and other packages' for a `GeneratedOp`. Each function is given an op of the
class that it was registered for, which is the definition's `subject`.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Any, TypeVar

from xdsl.ir import Operation

from fxdnn.dialects import kernel, vec
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.schedules import Schedule, ScheduleAttr
from fxdnn.dialects.support.base import require
from fxdnn.dialects.support.errors import FxdnnError, blaming

Generator = Callable[[Any, Isa, Schedule], vec.KernelOp]
CostRule = Callable[[Any, Isa, dict[str, Any]], None]
Alternatives = Callable[[Any, Isa], Iterable[Schedule]]
F = TypeVar("F", bound=Callable[..., Any])

GENERATORS: dict[type[Operation], Generator] = {}
COST_RULES: dict[type[Operation], CostRule] = {}
ALTERNATIVES: dict[type[Operation], Alternatives] = {}


def registered(table: dict[type[Operation], F], definition: kernel.ReadableOp) -> F | None:
    return next((table[base] for base in type(definition.subject).__mro__ if base in table), None)


def _registering(
    table: dict[type[Operation], Any], kind: type[Operation], role: str, checked: Callable[..., Any]
) -> Callable[[F], F]:
    """Code for a `GeneratedOp` is not taken on trust: it runs as `checked(function, op, ...)`."""
    if not (isinstance(kind, type) and issubclass(kind, kernel.GeneratedOp | kernel.ReadableOp)):
        raise FxdnnError(f"a {role} is registered for a subclass of GeneratedOp, not for {kind!r:.100}")

    def register(function: F) -> F:
        @wraps(function)
        def guarded(op: Operation, *arguments: Any) -> Any:
            with blaming(f"the {role} of {op.name}", function):
                return checked(function, op, *arguments)

        table[kind] = guarded if issubclass(kind, kernel.GeneratedOp) else function
        return function

    return register


def _check_schedule(op: Any, schedule: Schedule) -> None:
    ScheduleAttr.of(schedule).check(op.parent_op().schedule_fields)


def _checked_loops(generate: Generator, op: Any, isa: Isa, schedule: Schedule) -> vec.KernelOp:
    loops = generate(op, isa, schedule)
    require(isinstance(loops, vec.KernelOp), "it must return its KernelBuilder's finish()")
    loops.verify_()
    return loops


def _checked_choice(choose: Callable[..., Any], op: Any, isa: Isa, chosen: dict[str, Any]) -> None:
    given = dict(chosen)
    require(choose(op, isa, chosen) is None, "it must put its choices into its third argument, and return nothing")
    chosen |= given
    _first_values(op, isa, chosen)
    _check_schedule(op, chosen)


def _checked_alternatives(alternatives: Alternatives, op: Any, isa: Isa) -> list[Schedule]:
    changes = list(alternatives(op, isa))
    for change in changes:
        _check_schedule(op, change)
    return changes


def generates(kind: type[Operation]) -> Callable[[Generator], Generator]:
    """Registers `generate(op, isa, schedule)`, which returns the kernel's loops."""
    return _registering(GENERATORS, kind, "generator", _checked_loops)


def schedules(kind: type[Operation]) -> Callable[[CostRule], CostRule]:
    """Registers the cost rule `choose(op, isa, chosen)`, which adds the fields that `chosen` lacks."""
    return _registering(COST_RULES, kind, "cost rule", _checked_choice)


def tunes(kind: type[Operation]) -> Callable[[Alternatives], Alternatives]:
    """Registers `alternatives(op, isa)`, which gives partial schedules that are worth timing."""
    return _registering(ALTERNATIVES, kind, "list of alternatives", _checked_alternatives)


@generates(kernel.GeneratedOp)
def _missing(op: kernel.GeneratedOp, isa: Isa, schedule: Schedule) -> vec.KernelOp:
    raise FxdnnError(f"there is none; register one with @generates({type(op).__name__})")


@schedules(kernel.GeneratedOp)
def _first_values(op: kernel.GeneratedOp, isa: Isa, chosen: dict[str, Any]) -> None:
    for field, values in op.SCHEDULE.items():
        chosen.setdefault(field, values[0])


@tunes(kernel.GeneratedOp)
def _one_field_at_a_time(op: Any, isa: Isa) -> Iterator[Schedule]:
    usual: dict[str, Any] = {}
    if choose := registered(COST_RULES, op.parent_op()):
        choose(op, isa, usual)
    return ({field: value} for field, values in op.SCHEDULE.items() for value in values if value != usual[field])
