"""How a kind of kernel gets its generator, its cost rule and the schedules that the autotuner tries.

Ours and other packages' register alike. Each function is given the op that it was registered for.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from xdsl.ir import Operation

from fxdnn.dialects import vec
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.schedules import Schedule

Generator = Callable[[Any, Isa, Schedule], vec.KernelOp]
CostRule = Callable[[Any, Isa, dict[str, Any]], None]
Alternatives = Callable[[Any, Isa], Iterable[Schedule]]
F = TypeVar("F")

GENERATORS: dict[type[Operation], Generator] = {}
COST_RULES: dict[type[Operation], CostRule] = {}
ALTERNATIVES: dict[type[Operation], Alternatives] = {}


def _registering(table: dict[type[Operation], F], kind: type[Operation]) -> Callable[[F], F]:
    def register(function: F) -> F:
        table[kind] = function
        return function

    return register


def generates(kind: type[Operation]) -> Callable[[Generator], Generator]:
    """Registers `generate(op, isa, schedule)`, which returns the kernel's loops."""
    return _registering(GENERATORS, kind)


def schedules(kind: type[Operation]) -> Callable[[CostRule], CostRule]:
    """Registers the cost rule `choose(op, isa, chosen)`, which adds the fields that `chosen` lacks."""
    return _registering(COST_RULES, kind)


def tunes(kind: type[Operation]) -> Callable[[Alternatives], Alternatives]:
    """Registers `alternatives(op, isa)`, which gives partial schedules that are worth timing."""
    return _registering(ALTERNATIVES, kind)
