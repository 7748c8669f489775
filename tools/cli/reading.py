"""Reads the files of PyTorch and NumPy that a command line names: inputs, and exported programs."""

from __future__ import annotations

import logging
import os
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO, Any

import numpy
import torch
from torch.export import ExportedProgram
from xdsl.context import Context
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.types import TensorType
from fxdnn.support.inputs import seeded_tensor
from fxdnn.support.text import cause_of

_TYPE = re.compile(r"\w+\[.*\]")


@contextmanager
def _reading(name: str, what: str) -> Iterator[None]:
    # torch.export logs a traceback of its own before it raises.
    logger = logging.getLogger("torch.export")
    disabled, logger.disabled = logger.disabled, True
    try:
        yield
    except Exception as error:
        raise FxdnnError(f"{name} is not {what}: {cause_of(error)[:200]}") from error
    finally:
        logger.disabled = disabled


def read_program(stream: IO[bytes], name: str) -> ExportedProgram:
    with _reading(name, "a program saved by torch.export.save"):
        zipfile.ZipFile(stream).close()
        stream.seek(0)
        return torch.export.load(stream)


def _read_values(word: str, context: Context, generator: torch.Generator) -> Any:
    if _TYPE.fullmatch(word):
        try:
            type = Parser(context, f"!fx.tensor<{word}>").parse_type()
        except ParseError as error:
            raise FxdnnError(f"the input {word} is not a tensor type: {error.msg}") from None
        assert isinstance(type, TensorType)
        if type.symbols:
            raise FxdnnError(f"the input {word} must have numbers as its sizes")
        return seeded_tensor(type, generator)
    if word.endswith(".npy"):
        with open(word, "rb") as stream, _reading(word, "an array saved by numpy.save"):
            return torch.from_numpy(numpy.load(stream))
    with open(word, "rb") as stream, _reading(word, "a tensor, list or dict saved by torch.save"):
        return torch.load(stream, map_location="cpu", weights_only=True)


def read_inputs(words: Sequence[str], context: Context, seed: int) -> tuple[list[Any], dict[str, Any]]:
    """The positional and the named values in words such as `x.pt`, `mask=mask.npy` and `f32[1, 3]`."""
    positional: list[Any] = []
    named: dict[str, Any] = {}
    generator = torch.Generator().manual_seed(seed)
    for word in words:
        if "=" in word and not os.path.exists(word):
            name, _, rest = word.partition("=")
            named[name] = _read_values(rest, context, generator)
        elif isinstance(values := _read_values(word, context, generator), Mapping):
            named |= values
        else:
            positional += values if isinstance(values, tuple | list) else [values]
    return positional, named
