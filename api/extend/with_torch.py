"""The part of `fxdnn.extend` that needs torch. It does not take an extension's code on trust, as it does ours."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable
from typing import Any

import torch
from xdsl.ir import SSAValue

from fxdnn.dialects.support.base import SignatureOp, first_invalid
from fxdnn.dialects.support.blocks import unattached
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.frontend.importer import (
    conversions,
    layer_conversions,  # noqa: F401  (ours first, so theirs win)
    quantized,  # noqa: F401  (ours first, so theirs win)
)
from fxdnn.frontend.importer.conversions import Conversion, Site
from fxdnn.runtime.native import NativeCall, native
from fxdnn.runtime.reference import eager
from fxdnn.runtime.reference.eager import Kernel, flat_results
from fxdnn.runtime.weights.watching import storage_address

__all__ = ["NativeCall", "converts", "native", "runs"]


def converts(name: str) -> Callable[[Conversion], Conversion]:
    """Registers the importer of the op `namespace::name` or `namespace::name.overload`."""
    namespace, _, rest = str(name).partition("::")
    if not isinstance(name, str) or not rest:
        raise FxdnnError(f"converts takes the name of an op, such as 'mylib::scale', not {name!r}")
    target = f"{namespace}.{rest}" + ("" if "." in rest else ".default")

    def register(importer: Conversion) -> Conversion:
        @conversions.converts(target)
        def conversion(site: Site, *arguments: Any) -> Any:
            if str(site.target) != target and namespace != "aten":
                return None  # Only in ATen is `name_` sure to be `name` in place.
            try:
                values = importer(site, *arguments)
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                raise FxdnnError(f"the importer of '{name}' in {importer.__module__} raised {cause}") from error
            new_ops = unattached(value for value in flat_results(values) if isinstance(value, SSAValue))
            if problem := first_invalid(new_ops):
                warnings.warn(f"'{name}' runs on PyTorch, because its importer made an invalid {problem}", stacklevel=1)
            return values

        return importer

    return register


def runs(*op_types: type[SignatureOp]) -> Callable[[Kernel], Kernel]:
    """Registers the kernel of ops. It gets their arguments by name, and the result's type if it names `out`."""

    def register(kernel: Kernel) -> Kernel:
        wants_out = "out" in inspect.signature(kernel).parameters

        @eager.runs(*op_types)
        def run(out: Any, **arguments: Any) -> list[Any]:
            results = flat_results(kernel(out=out, **arguments) if wants_out else kernel(**arguments))
            return _in_own_memory(results, flat_results(list(arguments.values())))

        return kernel

    return register


def _in_own_memory(results: list[Any], arguments: list[Any]) -> list[Any]:
    """An op's results are new tensors. One that a kernel passed through would change when its buffer is reused."""
    taken = {storage_address(value) for value in arguments if isinstance(value, torch.Tensor)}
    for index, result in enumerate(results):
        if isinstance(result, torch.Tensor):
            if (storage := storage_address(result)) in taken:
                results[index] = result.clone()
            taken.add(storage)
    return results
