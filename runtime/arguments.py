"""Checks the arguments of a call against a function's types, and reads the symbols from them."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from fxdnn.dialects.functions import argument_names, guards, symbol_table
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.sizes import Expr, evaluate
from fxdnn.dialects.support.types import ScalarType, TensorType, symbols_of
from fxdnn.runtime.tensors import bind_symbols, evaluate_all, mismatch, restride, type_of
from fxdnn.runtime.torch_internals import version_of


def _has_strides(value: torch.Tensor, type: TensorType, bindings: dict[str, Any]) -> bool:
    return value.stride() == evaluate_all(type.strides, bindings) or type_of(value) == type.bound(bindings)


def _holds(guard: Expr, bindings: dict[str, Any]) -> bool:
    try:
        return bool(guard.evaluate(bindings))
    except ZeroDivisionError:
        return False  # Tracing took the divisor for positive.


class Signature:
    def __init__(self, function: func.FuncOp, module: ModuleOp) -> None:
        self.types = function.function_type.inputs.data
        self.names = argument_names(function)
        self.ranges = symbol_table(module)
        self.guards = guards(module)
        numbers: dict[Any, int] = {}
        self._type_numbers = [numbers.setdefault(type, len(numbers)) for type in self.types]

    def distinct(self, indices: Iterable[int], fingerprints: Iterable[Hashable]) -> list[int]:
        """Of arguments with one type and one fingerprint, as in a key-value cache, the first stands for all."""
        first: dict[Hashable, int] = {}
        for index, fingerprint in zip(indices, fingerprints, strict=True):
            first.setdefault((self._type_numbers[index], fingerprint), index)
        return list(first.values())

    def bind(self, args: Sequence[Any], outer: dict[str, Any], only: Sequence[int] | None = None) -> dict[str, Any]:
        """The value of each symbol. Raises if an argument (of `only` these) has a wrong device, dtype or shape."""
        if len(args) != len(self.types):
            raise FxdnnError(f"expected {len(self.types)} arguments, got {len(args)}")
        bindings = outer | self._solve(args, only)
        for index in self._indices(only):
            if problem := self._problem(index, args[index], bindings):
                raise FxdnnError(f"argument '{self.names[index]}' {problem}")
        return bindings

    def _indices(self, only: Sequence[int] | None) -> Sequence[int]:
        return range(len(self.types)) if only is None else only

    def _solve(self, args: Sequence[Any], only: Sequence[int] | None = None) -> dict[str, Any]:
        bindings: dict[str, Any] = {}
        symbolic = [index for index in self._indices(only) if symbols_of(self.types[index])]
        # A second sweep reads sizes such as `s0 + s1`, of which a later argument gave one part.
        for index in symbolic * 2:
            bind_symbols(self.types[index], args[index], bindings)
        return bindings

    def unmet_guard(self, bindings: dict[str, Any]) -> Expr | None:
        known = (guard for guard in self.guards if guard.symbols <= bindings.keys())
        return next((guard for guard in known if not _holds(guard, bindings)), None)

    def accepts(self, args: Sequence[Any]) -> bool:
        """Whether `bind` would succeed."""
        return self.match(args) is not None

    def match(self, args: Sequence[Any], only: Sequence[int] | None = None) -> dict[str, Any] | None:
        """What `bind` returns; None where it would raise."""
        bindings = self._solve(args, only)
        return None if any(self._problem(index, args[index], bindings) for index in self._indices(only)) else bindings

    def fits_exactly(self, args: Sequence[Any], bindings: dict[str, Any], only: Sequence[int] | None = None) -> bool:
        """Whether arguments that `bind` took have their types' strides, and sizes that meet the module's guards."""
        pairs = ((args[i], type) for i in self._indices(only) if isinstance(type := self.types[i], TensorType))
        return all(_has_strides(value, type, bindings) for value, type in pairs) and not self.unmet_guard(bindings)

    def _problem(self, index: int, value: Any, bindings: dict[str, Any]) -> str | None:
        type = self.types[index]
        if not symbols_of(type) <= bindings.keys():
            shape = f"shape {list(value.shape)}" if isinstance(value, torch.Tensor) else repr(value)
            return f"has {shape}, which does not fit {type.text if isinstance(type, TensorType) else type}"
        if isinstance(type, ScalarType):
            if not isinstance(value, int | float):
                return f"is of type {value.__class__.__name__}, not a number"
            if value != (expected := evaluate(type.data, bindings)) and value == value:
                return f"is {value}, expected {expected}"
        if isinstance(type, TensorType) and (problem := mismatch(value, type, bindings)):
            return problem
        for symbol in sorted(symbols_of(type) & self.ranges.keys()):
            _, low, high = self.ranges[symbol]
            if (low is not None and bindings[symbol] < low) or (high is not None and bindings[symbol] > high):
                allowed = f"{low} or more" if high is None else f"{high} or less" if low is None else f"{low} to {high}"
                shown = f"has shape {list(value.shape)}" if isinstance(type, TensorType) else f"is {value}"
                return f"{shown}, but the size {bindings[symbol]} is outside its declared range, {allowed}"
        return None

    @contextmanager
    def conformed(self, args: Sequence[Any], bindings: dict[str, Any]) -> Iterator[list[Any]]:
        """The arguments with their types' strides. What is written to a stand-in is copied back at the end."""
        with torch.inference_mode(False), torch.no_grad():
            result = [
                restride(value, type.bound(bindings)) if isinstance(type, TensorType) and not type.packing else value
                for value, type in zip(args, self.types, strict=True)
            ]
        copies = [(old, new, version_of(new)) for old, new in zip(args, result, strict=True) if new is not old]
        yield result
        for original, stand_in, version in copies:
            if version_of(stand_in) != version:
                original.copy_(stand_in)
