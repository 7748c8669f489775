"""Imports the graphs that `torch.compile` hands to a back end, and plain `GraphModule`s."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.sizes import is_data_dependent
from fxdnn.dialects.support.types import symbols_of
from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.importer.graphs import Imported, Input, import_module
from fxdnn.frontend.importer.recorder import Recorder
from fxdnn.frontend.importer.trace import Value, is_plain
from fxdnn.frontend.torch_internals import FakeTensor, pytree

_MANY_ALIKE = 4


def _placeholders(module: torch.fx.GraphModule) -> list[torch.fx.Node]:
    return list(module.graph.find_nodes(op="placeholder"))


def needs_gradients(module: torch.fx.GraphModule) -> bool:
    """Whether anything that a Dynamo graph computes is recorded for a backward pass."""
    given = {id(node.meta.get("example_value")) for node in _placeholders(module)}
    computed = (node.meta.get("example_value") for node in module.graph.nodes if node.op.startswith("call_"))
    return any(
        internals.records_gradient(leaf) and (id(leaf) not in given or leaf.grad_fn is not None)
        for leaf in pytree.tree_leaves(list(computed))
        if isinstance(leaf, torch.Tensor)
    )


def has_subclasses(module: torch.fx.GraphModule, inputs: Sequence[Any]) -> bool:
    """Whether the graph takes or makes tensors of a class that only AOTAutograd can take apart."""
    examples = [node.meta.get("example_value") for node in module.graph.nodes]
    return any(map(internals.is_subclass, pytree.tree_leaves([*inputs, *examples])))


def _tie_sizes(inputs: Sequence[Input]) -> None:
    """Has Dynamo guard that many inputs of one shape, such as the layers of a cache, keep one shape.

    It gives each its own symbols, and then no two layers could share a function or a kernel.
    """
    alike: dict[Any, list[torch.Tensor]] = defaultdict(list)
    for item in inputs:
        symbols = symbols_of(Value(item.fake).type) if is_plain(item.fake) else ()
        if symbols and not any(map(is_data_dependent, symbols)):
            # Tying unequal ranges would narrow one, which `mark_dynamic` forbids.
            sizes = ((internals.range_of(size), internals.hint_of(size)) for size in item.fake.shape)
            alike[item.fake.dtype, *sizes].append(item.fake)
    for first, *others in (group for group in alike.values() if len(group) >= _MANY_ALIKE):
        for other in others:
            bool(first.shape == other.shape)  # Asking is what adds the guard.


def import_dynamo_graph(module: torch.fx.GraphModule, examples: Sequence[Any]) -> Imported:
    """Imports a graph on real or fake example inputs, inside `torch.compile` or outside."""
    nodes = _placeholders(module)
    if len(examples) != len(nodes):
        raise FxdnnError(f"the graph takes {len(nodes)} arguments, but {len(examples)} examples were given")
    shared = internals.detect_fake_mode(examples)
    mode = shared or internals.new_fake_mode()
    inputs = [
        Input(
            internals.dynamo_name(node),
            internals.dynamo_fake(value, node, mode) if shared or isinstance(value, torch.Tensor) else value,
            internals.dynamo_is_weight(value, node),
            None if isinstance(value, FakeTensor) else value,
        )
        for node, value in zip(nodes, examples, strict=True)
    ]
    if shared:
        _tie_sizes(inputs)
    return import_module(module, inputs, Recorder(mode, same_symbols=shared is not None, any_layout=True))


def import_aot_graph(module: torch.fx.GraphModule, examples: Sequence[Any], *, inference: bool) -> Imported:
    """Imports a graph that AOTAutograd made. In training, weights change too often to be prepared."""
    mode = internals.detect_fake_mode(examples) or internals.new_fake_mode()
    weights = internals.aot_weight_indices() if inference else set()
    inputs = [
        Input(
            node.name,
            node.meta.get("val", value) if not isinstance(value, torch.Tensor) else _own(value, mode),
            index in weights,
        )
        for index, (node, value) in enumerate(zip(_placeholders(module), examples, strict=True))
    ]
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        return import_module(module, inputs, Recorder(mode, same_symbols=True), functionalized=True)


def _own(value: torch.Tensor, mode: internals.FakeTensorMode) -> torch.Tensor:
    """A fake of its own: one example may stand for two inputs that differ at run time."""
    fake = value if isinstance(value, FakeTensor) else mode.from_tensor(value, static_shapes=True)
    with mode:
        return fake.detach()


def recorded_examples(module: torch.fx.GraphModule) -> list[Any]:
    """The example inputs that a graph carries in its nodes."""
    examples = [node.meta.get("val", node.meta.get("example_value", node)) for node in _placeholders(module)]
    for example in examples:
        if isinstance(example, torch.fx.Node):
            raise FxdnnError(f"the graph does not record the shape of '{example.name}'; pass example_args")
    return examples
