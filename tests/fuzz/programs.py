"""A fuzzed program: lines of Python that declare settings and arguments, compute, and name the results.

sizes = [{"n": 3}, {"n": 5}]
x0 = given([n, 4])
w1 = weight([2, 4])
v2 = F.linear(x0, w1)
v2.relu_()
results = [v2]
"""

import math
import re
import zlib
from typing import NamedTuple

import torch
import torch.nn.functional as F

SETTINGS = {"sizes": [{}], "options": {}, "autocast": None, "threads": 2, "ways": None, "entry": "direct"}
SETTINGS |= {"own_symbols": False}
"""`ways` seeds a random choice among the lowerings. With `own_symbols`, no two arguments start with one symbol."""
_MARGIN = 16
_ARGUMENT = re.compile(r"[xw]\d+ = ")
_WRITTEN = re.compile(r"([vx]\d+)(?: = |\.copy_\()")


class Argument(NamedTuple):
    shape: list
    dtype: torch.dtype = torch.float32
    order: tuple | None = None
    """The axes from outermost to innermost in memory."""
    gap: int = 0
    """Unused elements after each run of the innermost axis."""
    positive: bool = False
    scale: float = 1.0
    shares: str | None = None
    """The argument whose memory this one has too."""
    is_weight: bool = False

    def layout(self):
        """The strides, and the elements that they span. Sizes may be symbolic."""
        strides, step = [0] * len(self.shape), 1
        for position, axis in enumerate(reversed(self.order or range(len(self.shape)))):
            size = self.shape[axis]
            strides[axis], step = (
                step,
                step * ((max(size, 1) if type(size) is int else size) + self.gap * (not position)),
            )
        return strides, step

    def memory(self, name, seed):
        """Seeded by name, so that dropping other lines changes nothing. A read beyond it finds NaN."""
        generator = torch.Generator().manual_seed(zlib.crc32(f"{name} {seed}".encode()))
        numbers = torch.randn(self.layout()[1] + 2 * _MARGIN, generator=generator)
        numbers = (numbers.abs() + 0.5 if self.positive else numbers) * self.scale
        if self.dtype == torch.int8:
            return (numbers * 50).clamp(-128, 127).to(self.dtype)
        if not self.dtype.is_floating_point:
            return (numbers > -0.5 if self.dtype == torch.bool else numbers.abs().clamp(max=1.9) * 2).to(self.dtype)
        numbers[:_MARGIN] = numbers[-_MARGIN:] = math.nan
        return numbers.to(self.dtype)

    def view(self, memory):
        return memory.as_strided(self.shape, self.layout()[0], _MARGIN)


def _weight(shape, *args, **kwargs):
    return Argument(shape, *args, **{"scale": max(math.prod(shape[1:]), 1) ** -0.5} | kwargs, is_weight=True)


NAMES = {
    **{"torch": torch, "F": F, "given": Argument, "weight": _weight, "inf": math.inf},
    **{"f32": torch.float32, "f64": torch.float64, "bf16": torch.bfloat16, "f16": torch.float16},
    **{"i8": torch.int8, "i64": torch.int64, "mask": torch.bool, "channels_last": torch.channels_last},
}


def autocast(name):
    return torch.autocast("cpu", NAMES[name or "bf16"], enabled=bool(name))


def name_of(line):
    return line.partition(" = ")[0] if re.match(r"\w+ = ", line) else None


def is_argument(line):
    return bool(_ARGUMENT.match(line))


class Program:
    def __init__(self, text):
        self.lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("#")]
        given = {name_of(line): line.partition(" = ")[2] for line in self.lines}
        vars(self).update({name: eval(given[name]) if name in given else SETTINGS[name] for name in SETTINGS})
        self._declarations = {name_of(line): given[name_of(line)] for line in self.lines if is_argument(line)}
        self.names = list(self._declarations)
        self.body = [line for line in self.lines if not is_argument(line) and name_of(line) not in SETTINGS]

    def __str__(self):
        return "".join(f"{line}\n" for line in self.lines)

    def arguments(self, sizes):
        return {name: eval(text, NAMES | sizes) for name, text in self._declarations.items()}

    def function(self, after_each=None):
        """It takes the arguments in order, and returns a list. `after_each` is given each new or copied value."""
        lines = []
        for line in self.body:
            lines.append(line)
            if after_each and (written := _WRITTEN.match(line)):
                lines.append(f"after_each({written[1]})")
        scope = NAMES | {"after_each": after_each}
        exec("\n    ".join([f"def program({', '.join(self.names)}):", *lines, "return results"]), scope)
        return scope["program"]

    def calls(self):
        """The arguments of each call, and their memories. Weights live on, and are edited before the last call."""
        weights = {}
        for index, sizes in enumerate(calls := [*self.sizes, self.sizes[0]]):
            values, memories = {}, {}
            for name, argument in self.arguments(sizes).items():
                if name in weights:
                    values[name], memories[name] = weights[name]
                    if index == len(calls) - 1 and argument.dtype.is_floating_point:
                        values[name].mul_(0.75)
                    continue
                memories[name] = memories[argument.shares] if argument.shares else argument.memory(name, index)
                values[name] = argument.view(memories[name])
                if argument.is_weight:
                    weights[name] = values[name], memories[name]
            yield sizes, list(values.values()), list(memories.values())
