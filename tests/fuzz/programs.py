"""A fuzzed program: lines of Python that declare settings and arguments, compute, and name the results.

sizes = [{"n": 3}, {"n": 5}]
x0 = given([n, 4])
w1 = weight([2, 4])
v2 = F.linear(x0, w1)
v2.relu_()
results = [v2]
"""

import copy
import math
import random
import re
import zlib
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import torch
import torch.ao.quantization.fx._decomposed
import torch.nn.functional as F

SETTINGS = {"sizes": [{}], "options": {}, "autocast": None, "threads": 2, "ways": None, "entry": "direct"}
SETTINGS |= {"own_symbols": False, "edits": None, "saved": False, "training": False, "guarded": True, "levels": None}
SETTINGS |= {"smallest": None}
"""`ways` seeds a random choice among the lowerings. With `own_symbols`, no two arguments start with one symbol.

`edits` lists pairs of a weight and one of `EDITS`, each made before a call of its own. Without it, a last call follows
an edit of all weights. With `saved`, the model is then saved and loaded, and called at each of the sizes again.
`smallest` is the least size that `fxdnn.compile` is told to expect.
"""
EDITS = ("in place", "data", "numpy", "old numpy", "element", "new data", "inference mode")
Q = torch.ops.quantized_decomposed
_MARGIN = 16
_ARGUMENT = re.compile(r"[xw]\d+ = ")
_VALUE = re.compile(r"(v\d+) = ")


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
    buffer: bool = False
    """It gets no gradient, and if it is a weight, it is no parameter."""
    times: float = 1.0
    offset: float = 0.0
    region: float | None = None
    """What fills a box of the tensor, which is another in each call."""
    spots: tuple = ()
    """Values for one element each."""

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
        numbers = (numbers.abs() + 0.5 if self.positive else numbers) * (self.scale * self.times) + self.offset
        if self.dtype == torch.int8:
            return (numbers * 50).clamp(-128, 127).to(self.dtype)
        if not self.dtype.is_floating_point:
            return (numbers > -0.5 if self.dtype == torch.bool else numbers.abs().clamp(max=1.9) * 2).to(self.dtype)
        if all(self.shape) and (self.spots or self.region is not None):
            self._mark(self.view(numbers), random.Random(f"{name} {seed}"))
        numbers[:_MARGIN] = numbers[-_MARGIN:] = math.nan
        return numbers.to(self.dtype)

    def _mark(self, tensor, rng):
        # Some calls have plain numbers, so that a program goes back and forth between its fast and its exact paths.
        if not self.is_weight and rng.random() < 0.15:
            return
        if self.region is not None:
            box = tensor
            axes = [axis for axis, size in enumerate(self.shape) if size > 1]
            for axis in rng.choice([axes[-1:], axes[-2:], axes[-2:], rng.sample(axes, len(axes))[:1]]):
                length = rng.randint(max(self.shape[axis] // 3, 1), self.shape[axis] - 1)
                box = box.narrow(axis, rng.randint(0, self.shape[axis] - length), length)
            box.fill_(self.region)
        for value in self.spots:
            tensor[tuple(map(rng.randrange, self.shape))] = value

    def view(self, memory):
        return memory.as_strided(self.shape, self.layout()[0], _MARGIN)


def _weight(shape, *args, **kwargs):
    return Argument(shape, *args, **{"scale": max(math.prod(shape[1:]), 1) ** -0.5} | kwargs, is_weight=True)


def _bounds(dtype):
    return torch.iinfo(dtype).min, torch.iinfo(dtype).max, dtype


def _static(x, scale, zero_point, dtype):
    """A static quantization and its inverse, as PT2E leaves them."""
    parameters = (scale, zero_point, *_bounds(dtype))
    return Q.dequantize_per_tensor(Q.quantize_per_tensor(x, *parameters), *parameters)


def _dynamic(x, dtype):
    low, high, _ = _bounds(dtype)
    parameters = (*Q.choose_qparams.tensor(x, low, high, 2.0**-12, dtype), low, high, dtype)
    return Q.dequantize_per_tensor.tensor(Q.quantize_per_tensor.tensor(x, *parameters), *parameters)


NAMES = {
    **{"Q": Q, "static": _static, "dynamic": _dynamic, "u8": torch.uint8, "nan": math.nan},
    **{"torch": torch, "F": F, "given": Argument, "weight": _weight, "inf": math.inf},
    **{"f32": torch.float32, "f64": torch.float64, "bf16": torch.bfloat16, "f16": torch.float16},
    **{"i8": torch.int8, "i64": torch.int64, "mask": torch.bool, "channels_last": torch.channels_last},
}


def autocast(name):
    return torch.autocast("cpu", NAMES[name or "bf16"], enabled=bool(name))


@contextmanager
def threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def name_of(line):
    return line.partition(" = ")[0] if re.match(r"\w+ = ", line) else None


def is_argument(line):
    return bool(_ARGUMENT.match(line))


def _as_numpy(tensor):
    return (tensor.detach().view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor.detach()).numpy()


class Model(torch.nn.Module):
    """A program as a module, with fresh weights. It takes a list of the inputs."""

    def __init__(self, program, *, wide=False, after_each=None):
        super().__init__()
        self.names, self.function = program.names, program.function(after_each, wide=wide)
        self.inputs = [name for name in self.names if name.startswith("x")]

    def arguments(self, given):
        return [given[self.inputs.index(name)] if name in self.inputs else getattr(self, name) for name in self.names]

    def forward(self, given):
        return self.function(*self.arguments(given))


class Call(NamedTuple):
    index: int
    sizes: dict
    edits: list
    loaded: bool = False


class Refused(Exception):
    """A runner raises it to end the calls."""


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

    def function(self, after_each=None, *, wide=False):
        """It takes the arguments in order, and returns a list. `after_each` is given each new value."""
        lines = []
        for line in self.body:
            lines.append(line)
            if after_each and (value := _VALUE.match(line)):
                lines.append(f"after_each({value[1]})")
        scope = NAMES | {"after_each": after_each} | dict.fromkeys(("f32", "bf16", "f16") * wide, torch.float64)
        exec("\n    ".join([f"def program({', '.join(self.names)}):", *lines, "return results"]), scope)
        return scope["program"]

    def calls(self):
        floats = [n for n, a in self.arguments(self.sizes[0]).items() if a.is_weight and a.dtype.is_floating_point]
        edits = [[(name, "in place") for name in floats]] if self.edits is None else [[edit] for edit in self.edits]
        calls = [(sizes, []) for sizes in self.sizes] + [(self.sizes[0], some) for some in edits]
        calls += [(sizes, [], True) for sizes in self.sizes * self.saved]
        return [Call(index, *call) for index, call in enumerate(calls)]

    def observe(
        self, run=lambda model, call, given: model(given), *, wide=False, after_each=None, around_backward=None
    ):
        """For each call, by their labels: the arguments' whole memories, the results, and any gradients.

        By default this is eager, and with `wide` it is in float64. Results are read only after the last call.
        """
        state, seen = _State(self, Model(self, wide=wide, after_each=after_each), wide), []
        # With one thread, eager may choose another convolution, and so another layout.
        with threads(self.threads), torch.set_grad_enabled(self.training):
            for call in self.calls():
                if call.loaded and len(seen) == len(self.calls()) - len(self.sizes):
                    # A result may be a view of a weight, which the loaded model does not share.
                    seen = copy.deepcopy(seen)
                given, memories = state.prepare(call)
                torch.manual_seed(call.index)
                try:
                    with autocast(not wide and self.autocast):
                        results = list(run(state.model, call, given))
                except Refused:
                    break
                gradients = state.gradients(call, given, results, around_backward) if self.training else {}
                # Later calls may change a weight, but not what is the caller's own.
                memories |= {} if call.loaded else {name: memory.clone() for name, memory in state.weights.items()}
                values = {f"the memory of {name}": memory for name, memory in memories.items()}
                seen.append(values | {f"result {i}": result.detach() for i, result in enumerate(results)} | gradients)
        return seen


class _State:
    """The weights of one run of a program, which live on from call to call."""

    def __init__(self, program, model, wide):
        self._program, self.model, self._wide = program, model, wide
        self._declared, self.weights = program.arguments(program.sizes[0]), {}
        for name, argument in self._declared.items():
            if argument.is_weight:
                self.weights[name] = self._memory(argument, name, 0)
                if argument.dtype.is_floating_point and not argument.buffer:
                    model.register_parameter(name, torch.nn.Parameter(argument.view(self.weights[name])))
                else:
                    model.register_buffer(name, argument.view(self.weights[name]))
        self._arrays = {n: _as_numpy(getattr(model, n)) for n, how in program.edits or () if how == "old numpy"}

    def _memory(self, argument, name, seed):
        memory = argument.memory(name, seed)
        return memory.double() if self._wide and memory.is_floating_point() else memory

    @torch.no_grad()
    def _edit(self, name, how, seed):
        weight, argument = getattr(self.model, name), self._declared[name]
        new = argument.view(memory := self._memory(argument, name, seed))
        match how:
            case "in place":
                weight.copy_(new)
            case "data":
                weight.data.copy_(new)
            case "numpy":
                _as_numpy(weight)[...] = _as_numpy(new)
            case "old numpy":
                self._arrays[name][...] = _as_numpy(new)
            case "element":
                if weight.numel():
                    place = tuple(map(random.Random(f"{name} {seed}").randrange, weight.shape))
                    weight.data[place] = new.abs().max() * 4 if new.is_floating_point() else ~weight[place]
            case "new data":
                weight.data, self.weights[name] = new, memory
            case "inference mode":
                with torch.inference_mode():
                    weight.data.copy_(new)
            case _:
                raise ValueError(f"{how!r} is none of {EDITS}")

    def prepare(self, call):
        """Makes the call's edits, and returns its inputs and their memories."""
        for name, how in call.edits:
            self._edit(name, how, call.index)
        given, memories = [], {}
        for name, argument in self._program.arguments(call.sizes).items():
            if not argument.is_weight:
                memories[name] = (
                    memories[argument.shares] if argument.shares else self._memory(argument, name, call.index)
                )
                given.append(argument.view(memories[name]))
                if self._program.training and argument.dtype.is_floating_point and not argument.buffer:
                    given[-1] = given[-1].detach().requires_grad_()
        return given, memories

    def gradients(self, call, given, results, around):
        """What flows back into the results has a region of zeros in every other call, as under a masked loss."""
        outputs = [result for result in results if result.requires_grad]
        flows = [Argument(list(y.shape), region=0.0 if call.index % 2 else None) for y in outputs]
        flows = [flow.view(flow.memory("flow", call.index)).to(y.dtype) for flow, y in zip(flows, outputs, strict=True)]
        with around or nullcontext():
            torch.autograd.backward(outputs, flows)
        found = {}
        for name, leaf in zip(self.model.names, self.model.arguments(given), strict=True):
            if leaf.requires_grad:
                gradient, leaf.grad = torch.zeros_like(leaf) if leaf.grad is None else leaf.grad, None
                found[f"the gradient of {name}"] = gradient.clone(memory_format=torch.contiguous_format)
        return found
