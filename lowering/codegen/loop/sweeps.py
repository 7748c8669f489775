"""Divides a kernel's work on one row into sweeps, and decides what each sweep leaves in memory for the next."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from fxdnn.dialects.pointwise import FUNCTIONS
from fxdnn.lowering.codegen.loop.expressions import Access, Node, reachable

_WORTH_KEEPING = 3
"""The cost from which a value is stored and loaded, rather than computed again."""


@dataclass(frozen=True)
class Sweep:
    reductions: Sequence[Node]
    stores: Mapping[Access, Node]
    kept: Mapping[Node, Access]
    """The values that earlier sweeps left in the results' memory."""

    @property
    def roots(self) -> list[Node]:
        return [*(node.arguments[0] for node in self.reductions), *self.stores.values()]


def cost(roots: Sequence[Node], kept: Mapping[Node, Access], varies: Callable[[Node], bool]) -> int:
    """About how many instructions the roots take for each vector of the row."""
    nodes = filter(varies, reachable(roots, lambda node: node in kept or not varies(node)))
    return sum(FUNCTIONS[node.action].cost if node.action in FUNCTIONS and node not in kept else 1 for node in nodes)


def plan_sweeps(
    results: Sequence[tuple[Node, Access]],
    reductions: Sequence[Node],
    varies: Callable[[Node], bool],
    is_sequential: Callable[[Access], bool],
) -> list[Sweep]:
    """`results` are those with an element for each point, and `varies` says if a node changes along the row.

    A result's memory is free until its own sweep, so it serves as scratch space, at any row length.
    """
    work = [(node.level - 1, node.arguments[0]) for node in reductions] + [(node.level, node) for node, _ in results]
    sweeps: list[Sweep] = []
    kept: dict[Node, Access] = {}

    def needed(roots: Sequence[Node], stop: Callable[[Node], bool] = lambda node: False) -> list[Node]:
        return list(filter(varies, reachable(roots, lambda node: node in kept or not varies(node) or stop(node))))

    for level in sorted({level for level, _ in work}):
        stores = {access: node for node, access in results if node.level == level}
        computed = set(needed([node for when, node in work if when == level]))
        later = needed([node for when, node in work if when > level], computed.__contains__)
        for node in later:
            if node in computed and node not in stores.values() and cost([node], kept, varies) >= _WORTH_KEEPING:
                for result, access in results:
                    free = result.level > level and access not in stores and is_sequential(access)
                    if free and access.dtype == node.dtype and node in needed([result]):
                        stores[access] = node
                        break
        sweeps.append(Sweep([node for node in reductions if node.level == level + 1], stores, kept))
        kept = {node: access for node, access in kept.items() if access not in stores}
        kept |= {node: access for access, node in stores.items() if is_sequential(access) and varies(node)}
    return sweeps
