"""Merges groups of ops into single nodes without making a cycle, and keeps a valid order meanwhile."""

from collections.abc import Iterable, Sequence

from xdsl.ir import Block, Operation

from fxdnn.dialects.effects import Effects, is_return

Position = tuple[int, ...]


def reorder(block: Block, order: Sequence[Operation]) -> bool:
    """Puts the block's ops in the given order. Says whether that changed anything."""
    if all(a is b for a, b in zip(block.ops, order, strict=True)):
        return False
    for op in order:
        block.detach_op(op)
    block.add_ops(order)
    return True


class Precedence:
    """The data and effect edges of a block, between the positions of its ops."""

    def __init__(self, effects: Effects) -> None:
        self.ops = list(effects.block.ops)
        self.index = {op: index for index, op in enumerate(self.ops)}
        self.predecessors = [[self.index[other] for other in effects.predecessors(op)] for op in self.ops]
        self.successors: list[list[int]] = [[] for _ in self.ops]
        for node, predecessors in enumerate(self.predecessors):
            for predecessor in predecessors:
                self.successors[predecessor].append(node)


class DependencyGraph:
    """The data and effect edges of a sorted block.

    `merge` joins ops into one node that stands where the last of them stood; the ops in between that depend
    on the group move behind it. `commit` writes that order to the block, each group's ops side by side.
    """

    def __init__(self, effects: Effects) -> None:
        self._block = effects.block
        ops = list(effects.block.ops)
        self.index = {op: index for index, op in enumerate(ops)}
        self._position: dict[Operation, Position] = {op: (index,) for op, index in self.index.items()}
        self._node = {op: op for op in ops}
        self._successors: dict[Operation, list[Operation]] = {op: [] for op in ops}
        self._merges = 0
        for op in ops:
            for predecessor in effects.predecessors(op):
                self._successors[predecessor].append(op)

    def _displaced(self, group: set[Operation]) -> set[Operation] | None:
        """The nodes before the group's last that depend on it, or None if the group depends on one of them."""
        last = max(self._position[op] for op in group)
        found: set[Operation] = set()
        pending = list(group)
        while pending:
            current = pending.pop()
            for successor in self._successors[current]:
                node = self._node[successor]
                if node in group:
                    if current not in group:
                        return None
                elif node not in found and self._position[node] < last:
                    found.add(node)
                    pending.append(node)
        return found

    def can_merge(self, ops: Iterable[Operation]) -> bool:
        return self._displaced(set(ops)) is not None

    def merge(self, ops: Iterable[Operation]) -> bool:
        """Joins ops that belong to no group yet. Returns False, and changes nothing, if that makes a cycle."""
        group = set(ops)
        displaced = self._displaced(group)
        if displaced is None:
            return False
        leader = max(group, key=self._position.__getitem__)
        self._merges += 1
        for rank, node in enumerate(sorted(displaced, key=self._position.__getitem__)):
            # Directly behind the leader, and so before whatever an earlier merge put behind it.
            self._position[node] = (*self._position[leader], -self._merges, rank)
        self._successors[leader] = [s for op in group for s in self._successors[op] if s not in group]
        self._node.update(dict.fromkeys(group, leader))
        return True

    def commit(self) -> None:
        def key(op: Operation) -> tuple[bool, Position, int]:
            return is_return(op), self._position[self._node[op]], self.index[op]

        reorder(self._block, sorted(self.index, key=key))
