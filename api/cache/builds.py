"""Keeps what the passes and the code generators made of a module."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation

from fxdnn.cache import keys
from fxdnn.cache.encoding import UnknownOp, decode, encode
from fxdnn.dialects import fx, kernel
from fxdnn.dialects.functions import MAIN, functions, is_prepare_call, referenced_functions
from fxdnn.runtime import disk_cache
from fxdnn.runtime.executor.program import prepared_from
from fxdnn.runtime.onednn.primitives import Answers, answers_hold

if TYPE_CHECKING:
    from fxdnn.passes.engine.matches import RuleLog

_PYTORCHS_OWN = ("aten.", "prims.", "quantized_decomposed.")


@dataclass(frozen=True)
class StoredBuild:
    """Each part is unpickled only when it is needed."""

    prepared_from: list[int] | None
    """The arguments that `@prepare` takes. None if it is not called, or runs an op that no key covers."""
    _threads: int
    _attributes: dict[str, Attribute]
    _main: bytes
    _preparation: bytes
    """The ops that only `@prepare` needs."""
    _lowered: bytes
    _log: bytes
    _answers: bytes

    @staticmethod
    def of(lowered: ModuleOp, log: RuleLog, runnable: ModuleOp, answers: Answers) -> StoredBuild | None:
        """None if it holds something of a user's own that another process could not rebuild."""
        main = _needed_by_main(runnable)
        preparation = [op for op in runnable.ops if op not in main]
        call = next(filter(is_prepare_call, functions(runnable)[MAIN].body.ops), None)
        try:
            modules = map(encode, ([op for op in runnable.ops if op in main], preparation, [lowered]))
            parts = [pickle.dumps(part) for part in (*modules, log, answers)]
        except (UnknownOp, pickle.PicklingError, AttributeError, TypeError):
            return None
        used = None if calls_custom_ops(preparation) else prepared_from(call)
        return StoredBuild(used, torch.get_num_threads(), dict(runnable.attributes), *parts)

    def runnable(self, *, with_prepare: bool = True) -> ModuleOp:
        parts = (self._main, self._preparation) if with_prepare else (self._main,)
        return ModuleOp([op for part in parts for op in decode(pickle.loads(part))], self._attributes)

    def lowered(self) -> ModuleOp:
        (module,) = decode(pickle.loads(self._lowered))
        assert isinstance(module, ModuleOp)
        return module

    def log(self) -> RuleLog:
        return pickle.loads(self._log)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self._main + self._preparation).hexdigest()

    def suits_threads(self) -> bool:
        return self._threads == torch.get_num_threads() or answers_hold(pickle.loads(self._answers))


def _needed_by_main(module: ModuleOp) -> set[Operation]:
    """The module's ops, but for the functions and kernels that only `@prepare` reaches."""
    named = {op.sym_name.data: op for op in module.ops if isinstance(op, func.FuncOp | kernel.DefinitionOp)}
    needed, pending = set(module.ops).difference(named.values()), [MAIN]
    while pending:
        if (found := named.get(pending.pop())) and found not in needed:
            needed.add(found)
            for op in found.walk():
                launched = [op.kernel.name] if isinstance(op, kernel.LaunchOp) else []
                pending += [] if is_prepare_call(op) else launched + referenced_functions(op)
    return needed


def calls_custom_ops(ops: Iterable[Operation]) -> bool:
    inside = (inner for op in ops for inner in op.walk())
    return any(isinstance(op, fx.CallOp) and not op.target.startswith(_PYTORCHS_OWN) for op in inside)


def _places(key: str) -> tuple[str, str]:
    """The first build serves every number of threads that would lower alike. Any other has an entry of its own."""
    return f"build {key}", f"build for {torch.get_num_threads()} threads {key}"


def find(key: str) -> StoredBuild | None:
    for place in reversed(_places(key)):
        if (data := disk_cache.load(place)) is not None and (build := pickle.loads(data)).suits_threads():
            return build
    return None


def store(key: str, build: StoredBuild) -> None:
    if keys.source_is_unchanged():
        general, special = _places(key)
        is_taken = (data := disk_cache.load(general)) is not None and not pickle.loads(data).suits_threads()
        disk_cache.store(special if is_taken else general, pickle.dumps(build))
