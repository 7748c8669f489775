"""What an executable is compiled from."""

from __future__ import annotations

from typing import Any, ClassVar

from xdsl.dialects.builtin import ModuleOp

from fxdnn.cache.builds import StoredBuild
from fxdnn.cache.encoding import is_known
from fxdnn.cache.prepared import WORTH_KEEPING, LivePreparation
from fxdnn.dialects.functions import MAIN, functions, hints
from fxdnn.dialects.support.types import size_in_bytes
from fxdnn.runtime.weights.cache import Preparation
from fxdnn.support.text import module_text


class Origin:
    """A module that was imported from a live model. A saved one has its text at hand, and weights that stay."""

    IS_SAVED: ClassVar[bool] = False

    def __init__(self, module: ModuleOp) -> None:
        self.module = module

    def text(self) -> str | None:
        """None if that does not say all about its ops."""
        return module_text(self.module, locations=True) if all(map(is_known, self.module.walk())) else None

    def argument_bytes(self) -> list[int]:
        sizes = hints(self.module)
        return [size_in_bytes(type, sizes) for type in functions(self.module)[MAIN].function_type.inputs]

    def prepared(self, conditions: str, build: StoredBuild) -> list[Any] | Preparation | None:
        """What takes the place of `@prepare`, if the cache is to keep its results."""
        sizes = self.argument_bytes()
        nbytes = sum(sizes[index] for index in build.prepared_from or ())
        return LivePreparation(conditions, build) if nbytes >= WORTH_KEEPING else None
