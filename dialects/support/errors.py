"""The errors that users see, and the source locations that they name."""

from collections.abc import Iterable
from difflib import get_close_matches

from xdsl.dialects.builtin import FileLineColLoc, FusedLoc, NameLoc
from xdsl.ir import Attribute


class FxdnnError(RuntimeError):
    """A model, an argument or an option that fxdnn cannot accept. The message names cause and place."""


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
