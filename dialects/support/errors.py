"""The errors that users see, and the source locations that they name."""

import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from xdsl.dialects.builtin import FileLineColLoc, FusedLoc, NameLoc
from xdsl.ir import Attribute
from xdsl.utils.exceptions import VerifyException


class FxdnnError(RuntimeError):
    """A model, an argument or an option that fxdnn cannot accept. The message names cause and place."""

    _is_blamed = False
    """Whether it names the code of another package that is at fault. A subclass's name would show in tracebacks."""


def describe_location(location: Attribute) -> str:
    """`model.py:12 (encoder.layer.0)`, or as much of that as is known."""
    match location:
        case FileLineColLoc():
            return f"{location.filename.data}:{location.line.data}"
        case NameLoc():
            line = describe_location(location.location)
            return f"{line} ({location.desc.data})" if line else location.desc.data
        case FusedLoc():
            return next(filter(None, map(describe_location, location.locations.data)), "")  # type: ignore[attr-defined]
    return ""


def at(location: Attribute) -> str:
    """A suffix for a message: ` at model.py:12`, or nothing."""
    place = describe_location(location)
    return f" at {place}" if place else ""


def part_of(location: Attribute, number: int) -> Attribute:
    """One of several fused locations, if there are so many."""
    parts = location.locations.data if isinstance(location, FusedLoc) else ()  # type: ignore[attr-defined]
    return parts[number] if 0 <= number < len(parts) else location


def suggestion(name: str, known: Iterable[str]) -> str:
    """A suffix for a message about an unknown name, which offers the nearest known one."""
    nearest = get_close_matches(name, list(known), n=1, cutoff=0.4)
    return f"; did you mean '{nearest[0]}'?" if nearest else ""


@contextmanager
def blaming(what: str, function: Callable[..., Any]) -> Iterator[None]:
    """Shortens what another package's function raises to a message, with the last line of its file that ran."""
    try:
        yield
    except Exception as error:
        if getattr(error, "_is_blamed", False):
            raise
        place = ""
        if code := getattr(function, "__code__", None):
            frames = traceback.walk_tb(error.__traceback__)
            lines = [line for frame, line in frames if frame.f_code.co_filename == code.co_filename]
            is_ours = str(function.__module__).startswith("fxdnn.")
            place = "" if is_ours else f" at {code.co_filename}:{lines[-1] if lines else code.co_firstlineno}"
        is_message = isinstance(error, FxdnnError | VerifyException)
        blamed = FxdnnError(f"{what}{place} failed: {'' if is_message else f'{type(error).__name__}: '}{error}")
        blamed._is_blamed = True
        raise blamed from error
