"""Runs an FX graph on fake tensors and records the ATen calls that eager would make.

Dynamo's graphs, exported programs and `symbolic_trace`d modules all come through here. So the importer sees
one set of ops, and learns strides and aliases by observation rather than from schemas.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from xdsl.dialects.builtin import FileLineColLoc, IntAttr, LocationAttr, NameLoc, NoneAttr, StringAttr, UnknownLoc

from fxdnn.dialects.support.errors import FxdnnError, at
from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.importer.composites import WHOLE_OPS, is_idle_dropout
from fxdnn.frontend.importer.fast_paths import CONTIGUOUS_IF_SAME
from fxdnn.frontend.importer.layout_guards import run_fake
from fxdnn.frontend.importer.numbers import as_in_python
from fxdnn.frontend.importer.real_layouts import with_eager_composite_layout, with_eager_layout
from fxdnn.frontend.importer.trace import NUMBERS, Call, Modes, Trace, Value
from fxdnn.frontend.torch_internals import FakeTensor, FakeTensorMode, HigherOrderOperator, pytree

_TORCH_FOLDER = os.path.join(Path(torch.__file__).parent, "")
_PYTHON_FOLDER = os.path.join(Path(os.__file__).parent, "")
_ITEM = torch.ops.aten._local_scalar_dense.default


def is_library(file: str) -> bool:
    in_python = file.startswith(_PYTHON_FOLDER) and "site-packages" not in file
    return in_python or file.startswith((_TORCH_FOLDER, "<"))


def user_frame(traceback: str) -> tuple[str, int] | None:
    """The innermost file and line of a printed traceback that is not PyTorch's or Python's own, if there is one."""
    frames = [(file, int(line)) for file, line in re.findall(r'File "(.*)", line (\d+)', traceback)]
    return next((frame for frame in reversed(frames) if not is_library(frame[0])), None)


@lru_cache(maxsize=1024)
def _line_location(traceback: str) -> FileLineColLoc | None:
    frame = user_frame(traceback)
    return frame and FileLineColLoc(StringAttr(frame[0]), IntAttr(frame[1]), IntAttr(0))


def location_of(node: torch.fx.Node) -> LocationAttr:
    line = _line_location(node.meta.get("stack_trace") or "")
    stack = list(node.meta.get("nn_module_stack", {}).values())
    path = re.sub(r"^[LG]\['\w+'\]\.?", "", stack[-1][0]) if stack else ""
    return NameLoc(StringAttr(path), line or NoneAttr()) if path else line or UnknownLoc()


def _flatten(returned: Any) -> list[Any]:
    return [leaf for leaf in pytree.tree_leaves(returned) if leaf is not None]


class Recorder:
    def __init__(
        self,
        fake_mode: FakeTensorMode,
        *,
        same_symbols: bool,
        check: Callable[[torch.fx.Node, Any, LocationAttr], None] | None = None,
        any_layout: bool = False,
    ) -> None:
        self.fake_mode = fake_mode
        self.any_layout = any_layout
        """Whether the graph has the user's own calls, and so is right for strides that its capture did not foresee."""
        self.same_symbols = same_symbols
        """Whether the nodes' example values use this fake mode's symbols."""
        self.check = check
        """Sees each node with its result, and may refuse it."""
        self.given: dict[int, int] = {}
        """By `id`, the caller's tensor for each fake input. One may be passed for several."""
        self.is_in_tensor_op = False
        """Whether the node that runs returns no number. If it reads one from a tensor, as `narrow` may, it fixes it."""
        self.location: LocationAttr = UnknownLoc()
        self.modes = Modes.current()
        self._trace: Trace | None = None
        self._values: dict[int, Value] = {}
        self._stand_ins: dict[int, Any] = {}

    def stand_in(self, real: Any, fake: Any) -> None:
        """Says that wherever the graph uses `real` directly, it means the input `fake`."""
        self._stand_ins[id(real)] = fake

    def add_input(self, fake: Any) -> Value:
        """One more input of the graph that is being recorded."""
        assert self._trace is not None
        self._trace.inputs.append(value := Value(fake))
        self._values[id(fake)] = value
        return value

    def record(self, run: Callable[..., Any], inputs: Sequence[Any]) -> tuple[Trace, Any]:
        """Records `run(*inputs)`. Returns the trace, and what `run` returned."""
        outer = self._trace, self._values, self.location
        trace = Trace([Value(example) for example in inputs], Modes.current())
        self._trace, self.modes = trace, trace.modes
        self._values = {id(v.example): v for v in reversed(trace.inputs) if not isinstance(v.example, NUMBERS)}
        # Autocast remembers its casts of weights, and another trace's are no values of this one.
        torch.clear_autocast_cache()
        try:
            with _WholeOps(self), _Dispatches(self):
                returned = run(*inputs)
            trace.outputs = pytree.tree_map(self._value, self._faked(returned))
            trace.final_modes = Modes.current()
        finally:
            torch.clear_autocast_cache()
            self._trace, self._values, self.location = outer
            self.modes = trace.modes
            trace.modes.apply()
        return trace, returned

    def interpret(self, module: torch.fx.GraphModule, *, checked: bool = True) -> Callable[..., Any]:
        return lambda *args: _Interpreter(module, self, checked).run(*args, enable_io_processing=False)

    def knows(self, tensor: Any) -> bool:
        return id(self._stand_ins.get(id(tensor), tensor)) in self._values

    @property
    def is_paused(self) -> bool:
        return self._trace is None

    @contextmanager
    def paused(self) -> Iterator[None]:
        trace, self._trace = self._trace, None
        try:
            yield
        finally:
            self._trace = trace

    def _faked(self, tree: Any) -> Any:
        return pytree.tree_map(lambda leaf: self._stand_ins.get(id(leaf), leaf), tree) if self._stand_ins else tree

    def _value(self, leaf: Any) -> Any:
        value = self._values.get(id(leaf))
        if value is None and isinstance(leaf, torch.Tensor):
            constant = leaf.constant if isinstance(leaf, FakeTensor) else leaf
            if constant is None:
                raise FxdnnError(f"a tensor{at(self.location)} is neither an input of the graph nor computed in it")
            value = self._values[id(leaf)] = Value(leaf)
            value.constant = constant
        if value is None:
            return leaf
        value.is_used = True
        return value

    def call(self, target: Any, run: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        """Runs an op on the fake tensors, unrecorded inside, and records it as one call of `target`."""
        assert self._trace is not None
        args, kwargs = self._faked((args, kwargs))
        if target is _ITEM and self.is_in_tensor_op and (number := internals.guarded_item(args[0])) is not None:
            return number
        recorded = pytree.tree_map(self._value, (args, kwargs))
        with self.paused():
            if isinstance(target, HigherOrderOperator):
                returned, recorded = self._call_higher_order(target, args, kwargs, recorded)
            else:
                returned = self._run_fake(target, run, args, kwargs)
            outputs = [Value(leaf) for leaf in _flatten(returned)]
        self._values.update({id(v.example): v for v in outputs if not isinstance(v.example, NUMBERS)})
        self._trace.calls.append(Call(target, tuple(recorded[0]), recorded[1], outputs, self.modes, self.location))
        return returned

    def _run_fake(self, target: Any, run: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        returned = run_fake(target, run, args, kwargs, any_layout=self.any_layout)
        return with_eager_layout(target, args, kwargs, returned) if self.any_layout else returned

    def _call_higher_order(self, target: Any, args: Any, kwargs: Any, recorded: Any) -> tuple[Any, Any]:
        """Records each subgraph when the op's own fake implementation calls it."""
        traces: dict[torch.fx.GraphModule, Trace] = {}

        def spy(module: torch.fx.GraphModule) -> Callable[..., Any]:
            def subgraph(*inputs: Any) -> Any:
                traces[module], returned = self.record(self.interpret(module), inputs)
                return returned

            return subgraph

        spied_args, spied_kwargs = pytree.tree_map_only(torch.fx.GraphModule, spy, (args, kwargs))
        returned = target(*spied_args, **spied_kwargs)
        if target is torch.ops.higher_order.while_loop:
            # Only the body was needed for the result's sizes. The condition takes the same inputs.
            spy(args[0])(*(value.example for value in traces[args[1]].inputs))
        return returned, pytree.tree_map_only(torch.fx.GraphModule, lambda m: traces.get(m, m), recorded)


class _Dispatches(internals.TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if self.recorder.is_paused or _only_reads_metadata(func):
            return func(*args, **(kwargs or {}))
        if any(hasattr(kind, "__tensor_flatten__") for kind in types):
            return NotImplemented  # The subclass turns it into calls on its parts, and those come here.
        return self.recorder.call(func, func, args, kwargs or {})


@cache
def _only_reads_metadata(op: Any) -> bool:
    """Ops whose whole outcome is in the types: sizes, devices, and assertions on those."""
    if isinstance(op, HigherOrderOperator):
        return False
    name = str(op).split(".")[1]
    metadata = (
        "size",
        "stride",
        "storage_offset",
        "numel",
        "dim",
        "dense_dim",
        "sparse_dim",
        "_assert_tensor_metadata",
    )
    return op.namespace in ("prim", "profiler") or (
        op.namespace == "aten"
        and (name.removeprefix("sym_") in metadata or name.removeprefix("sym_").startswith(_METADATA_TESTS))
    )


_METADATA_TESTS = ("is_contiguous", "is_strides_like", "is_non_overlapping", "is_same_size", "is_pinned")


class _WholeOps(TorchFunctionMode):
    """Sees calls before autocast and decomposition, to keep a few whole and to notice the modes."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        recorder, kwargs = self.recorder, kwargs or {}
        if recorder.is_paused:
            return func(*args, **kwargs)
        recorder.modes = Modes.current()
        if is_idle_dropout(func, args, kwargs):
            return args[0]
        whole = WHOLE_OPS.get(func)
        tensors = (leaf for leaf in pytree.tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor))
        if whole is not None and all(map(recorder.knows, tensors)) and whole.applies(args, kwargs):
            return recorder.call(whole.target, whole.fake, *whole.cast(args, kwargs))
        returned = func(*args, **kwargs)
        return with_eager_composite_layout(func, kwargs, returned) if recorder.any_layout else returned


class _Interpreter(torch.fx.Interpreter):
    def __init__(self, module: torch.fx.GraphModule, recorder: Recorder, checked: bool) -> None:
        super().__init__(module)
        self._check = recorder.check if checked else None
        self.extra_traceback = False
        self.recorder = recorder

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        if isinstance(target, HigherOrderOperator) and target.name().startswith("wrap"):
            # These only switch a mode and call their subgraph, whose nodes have their own locations.
            args = pytree.tree_map_only(torch.fx.GraphModule, self.recorder.interpret, args)
        if target is torch.ops.higher_order.flex_attention:
            # Its subgraphs were captured on one score and on indices of another dtype than eager's.
            args = pytree.tree_map_only(torch.fx.GraphModule, partial(self.recorder.interpret, checked=False), args)
            return internals.dense_flex_attention(*args, **kwargs)
        if target is CONTIGUOUS_IF_SAME:
            result, operands = args
            is_one = len({self.recorder.given.get(id(operand), id(operand)) for operand in operands}) == 1
            return result.contiguous() if is_one else result
        if self.recorder.any_layout and not kwargs and all(isinstance(item, NUMBERS) for item in args):
            return as_in_python(target, args)
        return target(*args, **kwargs)

    def run_node(self, node: torch.fx.Node) -> Any:
        recorder = self.recorder
        if node.op.startswith("call_"):
            recorder.location = location_of(node)
            recorder.is_in_tensor_op = not isinstance(node.meta.get("example_value", 0), NUMBERS)
        try:
            result = super().run_node(node)
        except FxdnnError:
            raise
        except (RuntimeError, AssertionError, IndexError, ValueError) as error:
            if type(error).__module__.startswith("torch._dynamo"):
                raise  # Dynamo's own signals, such as a request to trace again.
            cause = str(error).strip().splitlines()[0] if str(error).strip() else type(error).__name__
            raise FxdnnError(f"cannot trace {node.name}{at(recorder.location)}: {cause}") from error
        if recorder.same_symbols:
            internals.rebind_unbacked(recorder.fake_mode.shape_env, node, result)
        if self._check is not None:
            self._check(node, result, recorder.location)
        return result
