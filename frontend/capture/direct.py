"""Records a model's Python as it runs on fake tensors, with no graph between.

That takes one run where export and its import take two, and leaves the model's weights where they are. The caller
names the sizes, and may add an input while the model runs.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from types import FrameType
from typing import Any, NamedTuple

import torch
from xdsl.dialects.builtin import FileLineColLoc, IntAttr, LocationAttr, NameLoc, NoneAttr, StringAttr, UnknownLoc

from fxdnn.dialects.functions import GUARDS, SymbolInfo, guards
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.literals import LiteralAttr
from fxdnn.dialects.support.sizes import Expr, parse_size
from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.capture import size_one
from fxdnn.frontend.capture.branches import noting_branches
from fxdnn.frontend.capture.export import cannot_trace
from fxdnn.frontend.capture.repeats import Repeats
from fxdnn.frontend.importer.corrections import whole_resizes
from fxdnn.frontend.importer.graphs import Imported, Input, import_recorded, require_cpu
from fxdnn.frontend.importer.recorder import Recorder, is_library
from fxdnn.frontend.importer.trace import Trace, Value, size_of
from fxdnn.frontend.python_state.side_effects import DirectRun, DroppedEffect
from fxdnn.frontend.python_state.tracing import tracing
from fxdnn.frontend.torch_internals import pytree


class Untraceable(FxdnnError):
    """The model's Python does what no program can stand for."""


class HasEffect(Untraceable):
    """It would do so at other sizes too."""


class Captured(NamedTuple):
    imported: Imported
    """`@main` takes the weights, and then the inputs in the order in which they were made."""
    weights: dict[str, torch.Tensor]
    run: DirectRun


class Capture(Recorder):
    """One run of a model."""

    def __init__(self, model: torch.nn.Module, sizes: Mapping[str, int], fixed: Collection[str]) -> None:
        super().__init__(internals.new_fake_mode(), same_symbols=False, any_layout=True)
        self._model, self._hints = model, sizes
        self.sizes: dict[str, Any] = {
            name: size if name in fixed else internals.new_symbol(self.fake_mode, name, max(size, 2))
            for name, size in sizes.items()
        }
        self._ranges = {str(self.sizes[name]): SymbolInfo(sizes[name]) for name in sizes if name not in fixed}
        self._paths = {id(module): path for path, module in model.named_modules()}
        self._names = {id(x): name for name, x in chain(model.named_parameters(), model.named_buffers())}
        self._inputs: dict[Value, Input] = {}
        self._repeats = Repeats()

    def input(self, name: str, shape: Sequence[Any], dtype: torch.dtype) -> torch.Tensor:
        """A contiguous input."""
        with self.paused():
            fake = torch.empty(shape, dtype=dtype, device="cpu")
        self._inputs[self.add_input(fake)] = Input(name, fake)
        return fake

    def _meet(self, tensor: Any) -> None:
        """A real tensor becomes a weight when an op is first given it."""
        if isinstance(tensor, internals.FakeTensor) or id(tensor) in self._stand_ins:
            return
        name = self._names.get(id(tensor), f"tensor_{len(self._stand_ins)}")
        require_cpu(name, tensor)
        if internals.is_subclass(tensor):
            raise FxdnnError(f"{name} is a {type(tensor).__name__}")
        with self.paused(), torch._C.DisableTorchFunction():
            fake = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="cpu")
        self.stand_in(tensor, fake)
        self._inputs[self.add_input(fake)] = Input(name, fake, True, tensor)

    def knows(self, tensor: Any) -> bool:
        self._meet(tensor)
        return super().knows(tensor)

    def call(self, target: Any, run: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        if target is not torch.ops.aten.lift_fresh.default:  # What `torch.tensor` has just made is a constant.
            for leaf in pytree.tree_leaves((args, kwargs)):
                if isinstance(leaf, torch.Tensor):
                    self._meet(leaf)
        self.location = self._location(sys._getframe(1))
        return super().call(target, run, args, kwargs)

    def _run_fake(self, target: Any, run: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        return self._repeats.run(target, args, kwargs, partial(super()._run_fake, target, run, args, kwargs))

    def _location(self, frame: FrameType | None) -> LocationAttr:
        line = None
        while frame is not None and (path := self._paths.get(id(internals.called_module(frame)))) is None:
            file = frame.f_code.co_filename
            if line is None and not is_library(file) and not frame.f_globals["__name__"].startswith("fxdnn."):
                line = FileLineColLoc(StringAttr(file), IntAttr(frame.f_lineno), IntAttr(0))
            frame = frame.f_back
        return NameLoc(StringAttr(path), line or NoneAttr()) if frame and path else line or UnknownLoc()

    def run(self, function: Callable[[Capture], Any], run: DirectRun) -> Captured:
        def watched() -> Any:
            nesting = []

            def flat() -> Any:
                leaves, found = pytree.tree_flatten(function(self))
                nesting.append(found)
                return leaves

            leaves = run(flat, (), {})
            return nesting[0].unflatten(leaves)

        try:
            with (
                torch.inference_mode(False),
                torch.no_grad(),
                noting_branches() as branches,
                internals.as_if_exporting(),
                internals.quiet_fakes(),
                internals.faking(self.fake_mode, symbolic=True),
                whole_resizes(),
            ):
                trace, _ = self.record(watched, [])
        except DroppedEffect as error:
            raise HasEffect(str(error)) from error
        except Exception as error:
            raise Untraceable(cannot_trace(self._model, error)) from error
        for value in (output for call in trace.calls for output in call.outputs if output.storage is not None):
            value.storage = self._repeats.memory_of(value.example)
        trace.inputs.sort(key=lambda value: not self._inputs[value].is_weight)
        inputs = [self._inputs[value] for value in trace.inputs]
        imported = import_recorded(trace, inputs, self.fake_mode, self._ranges)
        tests = (f"{'' if taken else 'not '}{size_of(test)}" for test, taken in branches)
        found = (*map(parse_size, chain(tests, _not_one(trace))), *size_one.bounds(imported.module))
        conditions = (*guards(imported.module), *(test for test in found if isinstance(test, Expr) and test.symbols))
        imported.module.attributes[GUARDS] = LiteralAttr.of(tuple(dict.fromkeys(conditions)))
        imported = replace(imported, sizes={name: size_of(size) for name, size in self.sizes.items()})
        return Captured(imported, {item.name: item.real for item in inputs if item.is_weight}, run)


def _not_one(trace: Trace) -> Iterator[str]:
    for call in trace.calls:
        if call.args and isinstance(call.args[0], Value):
            sizes = size_one.squeezed(call.target, call.args[0].example, call.args, call.kwargs)
            yield from (f"{size_of(size)} != 1" for size in sizes)


def capture(
    model: torch.nn.Module, function: Callable[[Capture], Any], sizes: Mapping[str, int], fixed: Collection[str] = ()
) -> Captured:
    """Traces `function`, which makes inputs and calls the model. Each size that is not `fixed` becomes a symbol."""
    with tracing():
        first = Capture(model, sizes, fixed).run(function, DirectRun(model, is_settled=False))
        if not first.run.has_set:
            return first
        try:
            second = Capture(model, sizes, fixed).run(function, DirectRun(model, is_settled=True))
            if str(first.imported.module) != str(second.imported.module):
                effect = f"it sets {first.run.has_set[0]}, after which it computes something else"
                raise HasEffect(str(DroppedEffect(model, effect)))
        except BaseException:
            first.run.take_back()
            raise
        return second
