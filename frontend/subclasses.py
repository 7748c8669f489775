"""Takes weights that are tensor subclasses, such as torchao's, apart into the plain tensors that they hold."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from fxdnn.frontend.torch_internals import is_traceable_wrapper_subclass


def parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """`fc.weight.qdata` and so on for a subclass `fc.weight`; anything else is its own only part."""
    if not is_traceable_wrapper_subclass(value):
        yield name, value
        return
    for attribute in value.__tensor_flatten__()[0]:
        yield from parts(f"{name}.{attribute}", getattr(value, attribute))


def rebuilt(model: Any, values: Iterator[Any]) -> Any:
    """What is like `model`, but has the next values as its parts."""
    if not is_traceable_wrapper_subclass(model):
        return next(values)
    attributes, context = model.__tensor_flatten__()
    inner = {attribute: rebuilt(getattr(model, attribute), values) for attribute in attributes}
    return type(model).__tensor_unflatten__(inner, context, model.shape, model.stride())


@dataclass(frozen=True)
class Parts:
    """The parts that a subclass has now, by their names within it."""

    whole: Any

    def __getitem__(self, name: str) -> Any:
        return attrgetter(name)(self.whole)
