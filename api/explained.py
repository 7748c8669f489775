"""`fxdnn.explain`."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from typing import Any

import torch

from fxdnn.backend import OBSERVER, backend
from fxdnn.calls.model import CompiledModel
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.executable import Executable
from fxdnn.frontend.importer.recorder import user_frame
from fxdnn.frontend.torch_internals import Break, is_torch_compiled, noting_breaks
from fxdnn.report.explaining import make_report
from fxdnn.report.joining import joined
from fxdnn.report.report import Report
from fxdnn.report.rows import GraphBreak
from fxdnn.runtime.executor.program import fingerprint


class _Call:
    """The graphs that run in one call, and the breaks among them."""

    def __init__(self, profile: bool) -> None:
        self._profile = profile
        self._reports: dict[tuple[Executable, Hashable], Report] = {}
        self._runs: list[Report] = []
        self._breaks: dict[str, GraphBreak] = {}

    def note_break(self, found: Break) -> None:
        reason, stack = found
        frame = user_frame("".join(traceback.format_list(list(stack))))
        source = f"{frame[0]}:{frame[1]}" if frame else ""
        # Dynamo meets a break again in each function on the way to it.
        self._breaks.setdefault(source or reason, GraphBreak(reason, source))

    def note_graph(self, executable: Executable, arguments: Sequence[Any], ended_by: Break | None) -> None:
        key = executable, tuple(map(fingerprint, arguments))
        if key not in self._reports:
            self._reports[key] = make_report(executable.build(), arguments, profile=self._profile)
        self._runs.append(self._reports[key])
        if ended_by:
            self.note_break(ended_by)

    def report(self) -> Report:
        if not self._runs and not self._breaks:
            raise FxdnnError(
                "the call ran no graph of fxdnn's: the model computes no tensor, was compiled without "
                'backend="fxdnn", or has reached torch.compile\'s limit of recompilations'
            )
        graphs = {executable: report for (executable, _), report in self._reports.items()}
        return joined(self._runs, list(graphs.values()), self._breaks.values())


def _has_compiled_part(model: Callable[..., Any]) -> bool:
    owner = getattr(model, "__self__", model)
    return any(map(is_torch_compiled, (model, *(owner.modules() if isinstance(owner, torch.nn.Module) else ()))))


def explain(model: Callable[..., Any], /, *args: Any, profile: bool = False, **kwargs: Any) -> Report:
    """What runs where in `model(*args, **kwargs)`, and where its graph breaks. With `profile` it also times each op.

    The model is what `torch.compile`, `fxdnn.compile` or `fxdnn.load` returned, or a plain module or function, which
    is given to `torch.compile` for inference. A model under `torch.compile` is called once.
    """
    if isinstance(model, CompiledModel):
        return model.explain(*args, profile=profile, **kwargs)
    if not callable(model):
        raise FxdnnError(f"explain takes a module or a function, compiled or not, and not a {type(model).__name__}")
    if is_plain := not _has_compiled_part(model):
        model = torch.compile(model, backend=backend, dynamic=False, isolate_recompiles=True)  # type: ignore[call-overload]
    call = _Call(profile)
    token = OBSERVER.set(call.note_graph)
    try:
        with noting_breaks(call.note_break), torch.no_grad() if is_plain else nullcontext():
            model(*args, **kwargs)
    finally:
        OBSERVER.reset(token)
    return call.report()
