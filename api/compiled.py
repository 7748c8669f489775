"""`fxdnn.compile`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.export import AdditionalInputs, ExportedProgram, ShapesCollection

from fxdnn.calls.model import Call, CompiledModel
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.executable import require_known_names
from fxdnn.extensions import load_torch_modules
from fxdnn.live.forms import AnyForm
from fxdnn.live.model import LiveModel, Source
from fxdnn.live.stand_in import module_of, stand_in
from fxdnn.options import parse_options


def _example(args: Any, kwargs: Any) -> Call | None:
    if not isinstance(args, torch.Tensor | tuple | list | Mapping | None):
        raise FxdnnError(f"example_args must be a tuple of arguments, not a {type(args).__name__}")
    if not isinstance(kwargs, Mapping | None):
        raise FxdnnError(
            f"example_kwargs must be a dict, not a {type(kwargs).__name__}; give the positional arguments as one tuple"
        )
    if args is None and kwargs is None:
        return None
    if isinstance(args, Mapping):
        return (), {**args, **(kwargs or {})}
    return (args,) if isinstance(args, torch.Tensor) else tuple(args or ()), dict(kwargs or {})


def compile(
    model: Source,
    example_args: Sequence[Any] | torch.Tensor | Mapping[str, Any] | None = None,
    example_kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    **options: Any,
) -> CompiledModel:
    """Compiles a module, a function or an exported program: now if there is an example, or else at the first call.

    `dynamic_shapes` is True, which is the default without an example, or as for `torch.export.export`. `options` are
    the fields of `fxdnn.Options`.
    """
    parsed = parse_options(options)
    require_known_names(parsed)
    load_torch_modules()
    model, example = module_of(model), _example(example_args, example_kwargs)
    if isinstance(model, ExportedProgram):
        if dynamic_shapes is not None:
            raise FxdnnError("an exported program has its shapes already; give dynamic_shapes to torch.export.export")
        args, kwargs = example if example and any(example) else model.example_inputs or ((), {})
        return LiveModel(model, args, kwargs, None, parsed)
    if not callable(model):
        raise FxdnnError(f"compile takes a module, a function or an exported program, not a {type(model).__name__}")
    if not isinstance(dynamic_shapes, bool | dict | tuple | list | ShapesCollection | AdditionalInputs | None):
        raise FxdnnError(f"dynamic_shapes must be True, a dict or a tuple, not a {type(dynamic_shapes).__name__}")
    if example is None or dynamic_shapes is True:
        compiled: CompiledModel = AnyForm(model, example, True if dynamic_shapes is None else dynamic_shapes, parsed)
    else:
        compiled = LiveModel(model, *example, dynamic_shapes, parsed)
    return stand_in(model, compiled, parsed) if isinstance(model, torch.nn.Module) else compiled
