"""The arguments that an exported program takes: how they nest, which are fixed, and the types of the others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram

from fxdnn.calls.specialization import require_arguments, signature_of
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.frontend.capture import exported
from fxdnn.frontend.capture.mappings import as_nodes
from fxdnn.frontend.python_state.places import ATOMS, same


def _is_like(value: Any, example: Any) -> bool:
    if type(example) in ATOMS:
        return same(value, example)
    return type(value) is type(example) and (value == example) is True


class Interface:
    """A call's arguments are flattened to `flat`. Those that are not fixed Python values are its `inputs`."""

    def __init__(self, program: ExportedProgram) -> None:
        self.recorded = exported.user_inputs(program)
        self.variable = [index for index, (_, example) in enumerate(self.recorded) if exported.is_variable(example)]
        self._fixed = [(index, *pair) for index, pair in enumerate(self.recorded) if index not in self.variable]
        self.signature = signature_of(exported.declaration(program))
        """What the program declares of its inputs."""
        self.nesting = program.call_spec.in_spec
        positional, keywords = self.nesting.children()
        self._count, self._keywords = positional.num_children, list(keywords.context)
        self._has_leaves = all(child.is_leaf() for child in (*positional.children(), *keywords.children()))
        self._is_flat = self._has_leaves and not self._keywords

    def flatten(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Sequence[Any]:
        if self._is_flat and not kwargs and len(args) == self._count:
            return args
        require_arguments(self._count, self._keywords, args, kwargs)
        if self._has_leaves:
            return (*args, *map(kwargs.__getitem__, self._keywords))
        try:
            return self.nesting.flatten_up_to(as_nodes(args, {key: kwargs[key] for key in self._keywords}))
        except ValueError as error:
            raise FxdnnError(f"the arguments are not nested as the example's: {str(error)[:200]}") from None

    def inputs(self, flat: Sequence[Any]) -> Sequence[Any]:
        return flat if len(flat) == len(self.variable) else [flat[index] for index in self.variable]

    def checked_inputs(self, flat: Sequence[Any]) -> Sequence[Any]:
        """The inputs. Raises unless the other arguments have their fixed values."""
        if not self._fixed:
            return flat
        for index, name, example in self._fixed:
            if (value := flat[index]) is not example and not _is_like(value, example):
                shown = "a tensor" if isinstance(value, torch.Tensor) else repr(value)[:80]
                raise FxdnnError(f"argument '{name}' is {shown}, but the model was compiled for {example!r}")
        return self.inputs(flat)

    def small_symbols(self, flat: Sequence[Any]) -> list[str]:
        """Those that are 0 or 1 in these arguments. A symbolic trace takes for granted that none is."""
        return [name for name, size in self.signature.bind(self.inputs(flat), {}).items() if size < 2]
