"""Reads what an exported program declares, and imports it for given inputs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block

from fxdnn.dialects.functions import (
    GUARDS,
    MAIN,
    NAME,
    SymbolInfo,
    guards,
    make_function,
    set_argument_attributes,
    set_symbol_table,
)
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.literals import LiteralAttr
from fxdnn.dialects.support.sizes import SYMBOL, Expr, Size, evaluate, parse_size, product, solve
from fxdnn.dialects.support.strides import dense_strides
from fxdnn.dialects.support.types import TensorType
from fxdnn.frontend import subclasses
from fxdnn.frontend import torch_internals as internals
from fxdnn.frontend.capture import size_one
from fxdnn.frontend.capture.export_checks import ExportChecks
from fxdnn.frontend.importer.graphs import Imported, Input, import_module
from fxdnn.frontend.importer.recorder import Recorder
from fxdnn.frontend.importer.trace import Value, is_plain, size_of

_STATE = (InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR, InputKind.CUSTOM_OBJ)
_WRITE_BACKS = (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION, OutputKind.USER_INPUT_MUTATION)
_UNUSED_SYMBOL = 10**6
BRANCHES: WeakKeyDictionary[ExportedProgram, dict[Size, bool]] = WeakKeyDictionary()
"""For each program that `capture.export` made, how the model's tests of sizes came out."""


def _stored(program: ExportedProgram) -> dict[str, Any]:
    specs = (spec for spec in program.graph_signature.input_specs if spec.kind in _STATE)
    stored = {**program.constants, **program.state_dict}
    return {str(spec.target): stored[str(spec.target)] for spec in specs}


def state_of(program: ExportedProgram) -> dict[str, Any]:
    """The program's parameters, buffers and constants by name, in the order that its module takes them.

    A tensor subclass is given as its parts.
    """
    return dict(part for name, value in _stored(program).items() for part in subclasses.parts(name, value))


def release(program: ExportedProgram, names: Collection[str]) -> None:
    """Makes a program of our own let go of its example and these weights, so that replaced ones can be freed."""
    program.example_inputs = None
    internals.forget_real_tensors(program)
    for stored in (program.state_dict, program.constants):
        stored.update({name: torch.empty(0) for name in names if name in stored})


def user_inputs(program: ExportedProgram) -> list[tuple[str, Any]]:
    """The name and the recorded example, a fake tensor or a Python value, of each flattened argument."""
    nodes = program.graph.find_nodes(op="placeholder")
    pairs = zip(program.graph_signature.input_specs, nodes, strict=True)
    return [
        (node.name, getattr(spec.arg, "value", node.meta.get("val")))
        for spec, node in pairs
        if spec.kind == InputKind.USER_INPUT
    ]


def _range(low: int | None, high: int | None) -> SymbolInfo:
    """As in PyTorch, a lower bound of 2 also admits 0 and 1."""
    return SymbolInfo(low, low, high) if low is not None and low > 2 else SymbolInfo(2, None, high)


def declared_ranges(program: ExportedProgram) -> dict[str, SymbolInfo]:
    return {
        str(symbol): _range(*(int(end) if end.is_Integer else None for end in (bounds.lower, bounds.upper)))
        for symbol, bounds in program.range_constraints.items()
    }


def broken_guard(program: ExportedProgram) -> Callable[[Sequence[Any]], str | None]:
    """Gives a condition that tracing took for granted, such as a branch on a size, if flattened arguments break one."""
    exports = internals.export_guards(program)
    branches = BRANCHES.get(program, {})
    places = _sizes(program) if program in BRANCHES else {}

    def check(flat: Sequence[Any]) -> str | None:
        try:
            exports(*flat)
        except AssertionError as error:
            return str(error).removeprefix("Guard failed: ")
        except ZeroDivisionError:
            return "no size is 0"
        symbols = _symbols(places, flat)
        # A test for 0 leaves no trace at all.
        if 0 in symbols.values():
            return "no size is 0"
        for test, taken in branches.items():
            if isinstance(test, Expr) and test.symbols <= symbols.keys() and _outcome(test, symbols) != taken:
                return f"{test} is {taken}"
        return None

    return check


def _outcome(test: Expr, symbols: Mapping[str, Any]) -> bool | None:
    try:
        return bool(test.evaluate(symbols))
    except ZeroDivisionError:
        return None


def _sizes(program: ExportedProgram) -> dict[Size, tuple[int, int | None]]:
    """For each symbolic size, a flattened argument that has it and the axis."""
    places: dict[Size, tuple[int, int | None]] = {}
    for index, (_, example) in enumerate(user_inputs(program)):
        for axis, size in enumerate(example.shape) if is_plain(example) else [(None, example)]:
            if isinstance(size, torch.SymInt):
                places.setdefault(size_of(size), (index, axis))
    return places


def _symbols(places: Mapping[Size, tuple[int, int | None]], flat: Sequence[Any]) -> dict[str, Any]:
    symbols: dict[str, Any] = {}
    for size, (index, axis) in [*places.items()] * 2:
        solve(size, internals.hint_of(flat[index] if axis is None else flat[index].shape[axis]), symbols)
    return symbols


def declaration(program: ExportedProgram, open_axes: Mapping[str, Mapping[int, Any]] = {}) -> ModuleOp:
    """A module whose empty `@main` has the types and ranges that the program declares for its variable arguments.

    Each of the `open_axes`, by argument, takes any size within its `Dim`'s bounds instead.
    """
    names, ranges = (f"s{number}" for number in count(_UNUSED_SYMBOL)), declared_ranges(program)

    def fresh(dim: Any) -> Size:
        ranges[name := next(names)] = _range(dim.min, dim.max)
        return parse_size(name)

    def type_of(name: str, example: Any) -> Attribute:
        type = Value(example).type
        if not isinstance(type, TensorType) or name not in open_axes:
            return type
        dims = open_axes[name]
        return TensorType.of(type.dtype, [fresh(dims[i]) if i in dims else n for i, n in enumerate(type.shape)])

    variable = [(name, example) for name, example in user_inputs(program) if is_variable(example)]
    main = make_function(MAIN, Block(arg_types=[type_of(*pair) for pair in variable]), [])
    set_argument_attributes(main, [{NAME: name} for name, _ in variable])
    module = ModuleOp([main])
    set_symbol_table(module, ranges)
    return module


def memory_format(value: Any) -> torch.memory_format:
    """The one that PyTorch's kernels take it for. The strides of size-1 axes count, which types leave out."""
    if not is_plain(value) or value.dim() not in (4, 5):
        return torch.contiguous_format
    shape, strides = ([*map(internals.hint_of, sizes)] for sizes in (value.shape, value.stride()))
    return internals.suggest_memory_format(torch.empty_strided(shape, strides, device="meta"))


class _Symbols:
    """Fresh symbols for an exported program's, so that tracing it again leaves it untouched."""

    def __init__(self, program: ExportedProgram, actual: Sequence[Any], static: Collection[str]) -> None:
        self.mode = internals.new_fake_mode()
        self.ranges: dict[str, SymbolInfo] = {}
        self.sizes = _symbols(_sizes(program), actual)
        declared = declared_ranges(program)
        self.values = {
            name: number if name in static else self.fresh(name, number, declared.get(name, SymbolInfo(number)))
            for name, number in self.sizes.items()
        }

    def fresh(self, name: str, number: int, declared: SymbolInfo) -> Any:
        if declared.high is not None and declared.high < 2:
            return number
        symbol = internals.new_symbol(self.mode, name, max(number, 2), declared.low or 2, declared.high)
        self.ranges[str(symbol)] = declared._replace(hint=max(number, 1))
        return symbol

    def _stride_symbol(self, name: str, step: int) -> Size:
        key = f"s{_UNUSED_SYMBOL + len(self.sizes)}"
        self.sizes[key], self.values[key] = step, self.fresh(name, step, SymbolInfo(step))
        return parse_size(key)

    def _strides(self, name: str, sizes: Sequence[Size], value: torch.Tensor) -> Iterator[Size]:
        """A fixed axis of size 1 keeps its actual step, in the symbols of another axis if it follows from those.

        It gets no symbol of its own: types leave its stride out, so no call would bind that.
        """
        actual, steps = Value(value).type, [*map(internals.hint_of, value.stride())]
        assert isinstance(actual, TensorType)
        ones = [isinstance(fixed := evaluate(size, self.values), int) and fixed == 1 for size in sizes]
        if actual.is_dense:
            strides = dense_strides(sizes, None if actual.is_contiguous else actual.order)
        else:
            strides = tuple(
                min(step, 1) if step < 2 or is_one else self._stride_symbol(f"{name}_stride{axis}", step)
                for axis, (step, is_one) in enumerate(zip(steps, ones, strict=True))
            )
        spellings = (*strides, *map(product, zip(sizes, strides, strict=True)))
        for stride, step, is_one in zip(strides, steps, ones, strict=True):
            fitting = (spelled for spelled in (stride, *spellings) if evaluate(spelled, self.sizes) == step)
            yield next(fitting, step) if is_one else stride

    def fake(self, name: str, recorded: Any, value: Any) -> Any:
        """A stand-in with the recorded sizes and the actual strides."""
        if isinstance(recorded, torch.SymInt):
            return evaluate(size_of(recorded), self.values)
        if not is_plain(value):
            return self.mode.from_tensor(value, static_shapes=True) if isinstance(value, torch.Tensor) else value
        sizes = [size_of(size) for size in recorded.shape]
        shape = [evaluate(size, self.values) for size in sizes]
        strides: list[Any] = [internals.hint_of(stride) for stride in value.stride()]
        # The gaps of an empty tensor address nothing, but export's guards may name them.
        hints = [*map(internals.hint_of, value.shape)]
        has_idle_gaps = 0 in hints and tuple(strides) != dense_strides([max(size, 1) for size in hints])
        if any(isinstance(size, torch.SymInt) for size in shape) and not has_idle_gaps:
            strides = [evaluate(stride, self.values) for stride in self._strides(name, sizes, value)]
        with self.mode:
            return torch.empty_strided(shape, strides, dtype=value.dtype, device="cpu")


def import_exported(
    program: ExportedProgram,
    actual: Sequence[Any] | None = None,
    state: Mapping[str, Any] | None = None,
    *,
    static: Collection[str] = (),
    guard: Callable[[Sequence[Any]], str | None] | None = None,
    views: Mapping[str, Callable[[torch.Tensor], torch.Tensor]] = {},
) -> Imported:
    """Imports the program for the strides of the flattened arguments `actual`, under the current autocast.

    `@main` takes the program's state, then the arguments that are not fixed Python values. The symbols
    named in `static` are fixed at those of `actual`. With the program's `broken_guard` as `guard`, the module's
    guards are all that its sizes must meet. The graph sees each tensor of the state through its function in `views`.
    """
    if internals.enters_dual_level(program.graph_module):
        raise FxdnnError('the model uses forward-mode AD, which only torch.compile(model, backend="fxdnn") can trace')
    actual = [example for _, example in user_inputs(program)] if actual is None else actual
    attempt = partial(_import, program, actual, state_of(program) if state is None else state, static, guard, views)
    if program not in BRANCHES:
        # Someone else's export saw the strides that fakes predict. If a view fails on the real ones, then a
        # `contiguous()` was dropped before it, and the predicted strides are those that eager has there.
        with suppress(FxdnnError):
            return attempt(any_layout=True)
    return attempt(any_layout=program in BRANCHES)


def _import(
    program: ExportedProgram,
    actual: Sequence[Any],
    state: Mapping[str, Any],
    static: Collection[str],
    guard: Callable[[Sequence[Any]], str | None] | None,
    views: Mapping[str, Callable[[torch.Tensor], torch.Tensor]],
    *,
    any_layout: bool,
) -> Imported:
    recorded = user_inputs(program)
    symbols = _Symbols(program, actual, static)
    inputs = [Input(name, symbols.fake(name, value, value), True, value) for name, value in state.items()]
    for (name, example), value in zip(recorded, actual, strict=True):
        if is_variable(example):
            inputs.append(Input(name, symbols.fake(name, example, value), False, value))
    if guard is not None:
        # Testing a condition on symbolic sizes records it.
        fakes = (item.fake for item in inputs[len(state) :])
        if condition := guard([next(fakes) if is_variable(example) else example for _, example in recorded]):
            raise FxdnnError(f"the program was exported for arguments where {condition}, and these differ")
    sizes = {name: internals.hint_of(size) for name, size in symbols.values.items()}
    # A module is exported again for sizes of 0 and 1.
    checks = ExportChecks(sizes if program not in BRANCHES and min(sizes.values(), default=2) < 2 else {})
    recorder = Recorder(symbols.mode, same_symbols=False, check=checks, any_layout=any_layout)
    formats = [memory_format(item.fake) for item in inputs[len(state) :]]
    with torch.no_grad():
        imported = import_module(
            program.graph_module,
            inputs,
            recorder,
            around=_adapter(program, [views.get(name) for name in state]),
            ranges=symbols.ranges,
            functionalized=any(spec.kind in _WRITE_BACKS for spec in program.graph_signature.output_specs),
        )
    imported = replace(imported, memory_formats=formats, sizes={s: size_of(n) for s, n in symbols.values.items()})
    if guard is not None:
        imported.bounds = size_one.bounds(imported.module)
        conditions = (*guards(imported.module), *_unrecorded(program, guard, imported.sizes), *imported.bounds)
        if conditions:
            imported.module.attributes[GUARDS] = LiteralAttr.of(tuple(dict.fromkeys(conditions)))
    return imported


def _unrecorded(
    program: ExportedProgram, guard: Callable[[Sequence[Any]], str | None], sizes: Mapping[str, Size]
) -> Iterator[Expr]:
    """The program's conditions that hold from 2 on, and so leave no guard in an import. In that import's symbols."""
    tests = BRANCHES.get(program, {}).items()
    texts = [str(test) if taken else f"not {test}" for test, taken in tests]
    texts += map(str, size_one.assumptions(program))
    if program not in BRANCHES:
        # Its export may have been told to guard on sizes of 1.
        examples = [example for _, example in user_inputs(program)]
        usual = _symbols(_sizes(program), examples)
        texts += [f"{name} != 1" for name in usual if guard([_blank(x, usual | {name: 1}) for x in examples])]
    for text in texts:
        if sizes.keys() >= set(SYMBOL.findall(text)):
            condition = parse_size(SYMBOL.sub(lambda name: f"({sizes[name[0]]})", text))
            if isinstance(condition, Expr) and condition.symbols:
                yield condition


def _blank(example: Any, symbols: Mapping[str, int]) -> Any:
    """A recorded argument at these sizes, with no memory."""

    def at(size: Any) -> Any:
        spelled = size_of(size)
        is_known = isinstance(spelled, Expr) and spelled.symbols <= symbols.keys()
        return max(evaluate(spelled, symbols), 0) if is_known else internals.hint_of(size)

    if not is_plain(example):
        return at(example) if isinstance(example, torch.SymInt) else example
    return torch.empty_strided([*map(at, example.shape)], [*map(at, example.stride())], device="meta")


def is_variable(example: Any) -> bool:
    """Whether an exported program takes any value in this argument's place, and not just the example."""
    return isinstance(example, torch.Tensor | torch.SymInt)


def _adapter(program: ExportedProgram, views: Sequence[Callable[..., Any] | None]) -> Callable[..., Any]:
    """Calls the graph as its signature says, and writes back what functionalization turned into outputs."""
    signature, examples = program.graph_signature, dict(user_inputs(program))

    def around(run: Callable[..., Any], *inputs: Any) -> Any:
        state = (view(value) if view else value for view, value in zip(views, inputs, strict=False))
        stored, arguments = _stored(program), iter(inputs[len(views) :])
        # A buffer and an argument may have one name.
        given: dict[tuple[bool, str | None], Any] = {}
        for spec in signature.input_specs:
            name = spec.arg.name
            if spec.kind in _STATE:
                given[False, spec.target] = subclasses.rebuilt(stored[str(spec.target)], state)
            elif spec.kind == InputKind.TOKEN:
                given[True, name] = torch.empty(0)
            else:
                given[True, name] = next(arguments) if is_variable(examples[name]) else examples[name]
        outputs = list(zip(signature.output_specs, run(*given.values()), strict=True))
        for spec, value in outputs:
            if spec.kind in _WRITE_BACKS:
                given[spec.kind == OutputKind.USER_INPUT_MUTATION, spec.target].copy_(value)
        return tuple(value for spec, value in outputs if spec.kind == OutputKind.USER_OUTPUT)

    return around
