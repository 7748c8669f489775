"""Notes a model's own tests of sizes. PyTorch keeps no guard for one that holds from 2 on, such as `n > 1`."""

from __future__ import annotations

import dis
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import torch

_TORCH = str(Path(torch.__file__).parent) + os.sep
_TORCH_LAYERS = _TORCH + "nn" + os.sep
_LOCALS = ("LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_FAST_BORROW")
_JUMPS = {
    **{f"JUMP_IF_{word}_OR_POP": word == "TRUE" for word in ("TRUE", "FALSE")},
    **{f"POP_JUMP{way}_IF_{word}": word == "TRUE" for word in ("TRUE", "FALSE") for way in ("", "_FORWARD")},
}
"""The outcome at which each is taken. The names are those of Python 3.11 and later."""


@lru_cache(maxsize=64)
def _instructions(code: CodeType) -> tuple[list[dis.Instruction], dict[int, int]]:
    """With the index of each offset."""
    steps = list(dis.get_instructions(code))
    return steps, {step.offset: index for index, step in enumerate(steps)}


def _follow(frame: FrameType, at: int, outcome: bool) -> tuple[int, list[int]]:
    """Runs the logic on local variables that follows a test. Returns where that ends, and the ids on its stack."""
    (steps, indices), variables = _instructions(frame.f_code), frame.f_locals
    stack: list[Any] = [outcome]
    while True:
        name, operand = steps[at].opname, steps[at].argval
        is_decided = bool(stack) and type(stack[-1]) in (bool, type(None))
        if name in _JUMPS and is_decided:
            jumps = bool(stack[-1]) == _JUMPS[name]
            if not (jumps and name.endswith("OR_POP")):
                stack.pop()
            at = indices[operand] - 1 if jumps else at
        elif name == "LOAD_CONST" or (name in _LOCALS and operand in variables):
            stack.append(operand if name == "LOAD_CONST" else variables[operand])
        elif name == "IS_OP" and len(stack) > 1 and any(value is None for value in stack[-2:]):
            stack.append((stack.pop() is stack.pop()) != operand)
        elif name == "TO_BOOL" and is_decided:
            stack.append(bool(stack.pop()))
        elif name == "COPY" and operand == 1 and stack:
            stack.append(stack[-1])
        elif name == "POP_TOP" and stack:
            stack.pop()
        elif name not in ("NOP", "NOT_TAKEN", "EXTENDED_ARG"):
            return at, list(map(id, stack))
        at += 1


def _decides_nothing(frame: FrameType) -> bool:
    """Whether the frame goes on alike whatever its test gives, as after `n > 1 and mask is None` with a mask."""
    steps, indices = _instructions(frame.f_code)
    at = indices.get(frame.f_lasti)
    if at is None or steps[at].opname not in (*_JUMPS, "TO_BOOL"):
        return False
    at -= (steps[at - 1].opname, steps[at - 1].argval) == ("COPY", 1) and not steps[at].is_jump_target
    return _follow(frame, at, True) == _follow(frame, at, False)


@contextmanager
def noting_branches() -> Iterator[list[tuple[torch.SymBool, bool]]]:
    """PyTorch decides those tests without a word to any mode or hook, so the only way is to wrap the test itself."""
    branches, decide, thread = [], torch.SymBool.__bool__, threading.get_ident()

    def noted(condition: torch.SymBool) -> bool:
        taken = decide(condition)
        frame = caller = sys._getframe(1)
        while frame.f_code.co_filename == torch.__file__ and frame.f_back:
            frame = frame.f_back
        file = frame.f_code.co_filename
        is_models = threading.get_ident() == thread and (file.startswith(_TORCH_LAYERS) or not file.startswith(_TORCH))
        if is_models and not (frame is caller and _decides_nothing(frame)):
            branches.append((condition, taken))
        return taken

    try:
        torch.SymBool.__bool__ = noted  # type: ignore[method-assign]
        yield branches
    finally:
        torch.SymBool.__bool__ = decide  # type: ignore[method-assign]
