"""Value numbering of the graph that export is recording, and which of its values differ from call to call."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterable
from typing import Any

import torch
from torch.fx import Node

from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.torch_internals import OpOverload, pytree

_SMALL = 1 << 16
_CASTS = (torch.ops.aten.to, torch.ops.aten.type_as)


def _written(node: Node) -> list[Node]:
    if not isinstance(node.target, OpOverload):
        return []
    formal = internals.schema_arguments(node.target)
    given = dict(zip((argument.name for argument in formal), node.args, strict=False)) | dict(node.kwargs)
    written = [given.get(argument.name) for argument in formal if argument.alias_info and argument.alias_info.is_write]
    return [leaf for leaf in pytree.tree_leaves(written) if isinstance(leaf, Node)]


def _is_idle_cast(node: Node) -> bool:
    if getattr(node.target, "overloadpacket", None) not in _CASTS:
        return False
    return len({getattr(end.meta.get("val"), "dtype", end) for end in (node, node.all_input_nodes[0])}) == 1


def _is_idle_slice(node: Node) -> bool:
    """Indexing with `:` leaves one only until tracing knows the axis's size to be in range."""
    return node.target is torch.ops.aten.slice.Tensor and node.args[2:] == (0, sys.maxsize)


def _base(node: Node) -> Node:
    """The node that made the memory of which this one may be a view."""
    while True:
        returns = internals.schema_returns(node.target) if isinstance(node.target, OpOverload) else ()
        if written := _written(node):
            node = written[0]
        elif (returns and returns[0].alias_info) or getattr(node.target, "__name__", "") == "getitem":
            node = node.all_input_nodes[0]
        else:
            return node


def _values_read(node: Node) -> list[Node]:
    """Without the operands of which only sizes and dtypes count."""
    name = getattr(node.target, "__name__", "").partition(".")[0]
    if name.startswith(("sym_", "new_", "_assert_tensor_metadata")) or name.endswith("_like"):
        return [operand for operand in node.all_input_nodes if not isinstance(operand.meta.get("val"), torch.Tensor)]
    return node.all_input_nodes[:1] if name in ("type_as", "expand_as", "view_as") else node.all_input_nodes


def _constant(value: Any) -> Hashable:
    if isinstance(value, torch.fx.GraphModule):
        return value.code
    if type(value) is not torch.Tensor or value.numel() > _SMALL or value.layout != torch.strided:
        return id(value)
    with internals.outside_trace():
        return value.dtype, repr(value.tolist())


class Numbering:
    """Two nodes have one number if they are the same op on operands with the same numbers."""

    def __init__(self, inputs: Iterable[torch.Tensor]) -> None:
        self._graph = internals.traced_graph()
        self._numbers: dict[Hashable, int] = {}
        self._values: dict[Node, int] = {}
        self.ops: dict[Node, int] = {}
        """As an operand, a write or an idle cast or slice has the number of what it returns. Here it has its own."""
        self._varying = set(map(internals.traced_node, inputs))

    def advance(self) -> list[Node]:
        """Numbers the nodes that are new, and returns them."""
        new = [node for node in self._graph.nodes if node not in self.ops]
        for node in new:
            operands = repr(torch.fx.map_arg((node.args, node.kwargs), lambda operand: {"node": self._values[operand]}))
            key = _constant(internals.traced_constant(node)) if node.op == "get_attr" else (node.target, operands)
            if isinstance(size := node.meta.get("val"), torch.SymInt) and internals.has_hint(size):
                key = "size", str(size)  # Export reads a size from whichever tensor it last saw it in.
            self.ops[node] = self._values[node] = self._numbers.setdefault(key, len(self._numbers))
            written = _written(node)
            if written or _is_idle_cast(node) or _is_idle_slice(node):
                self._values[node] = self._values[(written or node.all_input_nodes)[0]]
            is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
            if is_random or any(map(self.varies, _values_read(node))):
                self._varying.update([node, *map(_base, written)])
        return new

    def varies(self, node: Node) -> bool:
        """Whether it depends on the values of the inputs, or on random numbers."""
        return node in self._varying or _base(node) in self._varying

    def of(self, tensor: torch.Tensor) -> Hashable:
        node = internals.traced_node(tensor)
        return ("tensor", id(tensor)) if node is None else self._values[node]

    def repeats(self, first: list[Node], second: list[Node]) -> bool:
        """Whether a second run does what the first did, but for the work of filling a cache."""
        once, again = ({self.ops[node] for node in run} for run in (first, second))
        made = {node for node in first if node.op == "call_function"}
        if any(_base(target) in made for node in second for target in _written(node)):
            return False
        new = (node for node in second if self.ops[node] not in once and node.op == "call_function")
        skipped = (node for node in first if self.ops[node] not in again)
        return not any(map(_written, new)) and not any(
            _base(target) not in made or self.varies(node) for node in skipped for target in _written(node)
        )
