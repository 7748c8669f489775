"""Makes a program from a seed. Each line is tried on eager at every size, and kept only if it works there."""

import math
import random
import re
from contextlib import suppress

import torch

from fuzz.programs import EDITS, NAMES, Program, autocast, is_argument, name_of

_MAX_ELEMENTS, _MAX_MAGNITUDE = 150_000, 200.0
_EAGERS_ERRORS = (RuntimeError, IndexError, ValueError, ZeroDivisionError, AssertionError)
_SMALL = (1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 8, 9, 12, 15, 16, 17)
_WIDTHS = (1, 3, 4, 8, 8, 13, 16, 16, 24, 31, 32, 33, 48, 64, 65)
_WIDE = (96, 129, 130, 160, 200, 256)
_DTYPES = {value: name for name, value in NAMES.items() if isinstance(value, torch.dtype)}
_ACTIVATIONS = [
    *("{}.relu()", "{}.relu()", "F.relu6({})", "F.gelu({})", "F.gelu({}, approximate='tanh')", "F.silu({})"),
    *("{}.sigmoid()", "{}.tanh()", "F.hardswish({})", "F.hardsigmoid({})", "F.leaky_relu({}, 0.1)", "F.elu({})"),
    *("{}.clamp(-0.5, 1)", "{}.clamp(min=0)", "{0} * {0}.sigmoid()", "{0} * (1.702 * {0}).sigmoid()", "{}.abs()"),
    *("0.5 * {0} * (1 + ({0} / 2**0.5).erf())", "{0} * F.relu6({0} + 3) / 6", "torch.where({0} > 0, {0}, 0.2 * {0})"),
    *("{} * 0.5", "{} + 1", "{} * 1", "{} + 0", "2 - {}", "{} / 3", "-{}", "{} ** 2", "{}.sin()", "F.softplus({})"),
    *("({}.abs() + 1).rsqrt()", "({}.abs() + 1).log()", "(-{}.abs()).exp()", "F.dropout({}, 0.5, False)"),
]
_IN_PLACE = ("{}.relu_()", "{}.mul_(0.5)", "{}.add_(1)", "{}.tanh_()", "F.silu({}, True)", "{}.clamp_(0, 6)")
_BINARY = [
    *("{} + {}", "{} + {}", "{} + {}", "{} * {}", "{} * {}", "{} - {}", "torch.maximum({}, {})"),
    *("torch.minimum({}, {})", "{} / ({}.abs() + 1)", "torch.add({}, {}, alpha=0.5)"),
]
_OPTIONS = [
    {"dedup": False},
    {"generated_kernels": False},
    {"enable": ["pointwise-convs", "patch-convs", "pad-channels", "batched-linears"]},
    {"disable": ["fx-hoist"]},
    {"disable": ["tiled-attention"]},
]
_PADDINGS = (
    *["-{n} % {k}"] * 3,
    "({k} - {n} % {k}) % {k}",
    "-(-{n} // {k}) * {k} - {n}",
    "({n} + {k} - 1) // {k} * {k} - {n}",
)
_AMOUNTS = [
    *("-{n} % {k}", "{n} % {k}", "{n} // {k}", "({n} - 7) % {k}", "(5 - {n}) // {k} % 3", "{n} % -{k} + {k}"),
    *("-({n} // -{k})", "(2 * {n} + 1) % {k}", "min({n} // 2, {k})", "max({n} - {k}, 0) // 2", "(1 - 3 * {n}) % {k}"),
]
_PATHS = {"direct": 54, "saved": 34, "fxdnn.compile": 2, "torch.compile": 3, "training": 7}
_DATA = {"plain": 40, "non-finite": 22, "zeros": 12, "outliers": 12, "scaled": 14}


class _Unfit(Exception):
    """The step does not apply to this value."""


def _require(condition):
    if not condition:
        raise _Unfit


class _Generator:
    def __init__(self, rng, path, data):
        self.random, self.path, self.data, self.training = rng, path, data, path == "training"
        shares = {name: theme[0] for name, theme in _THEMES.items()}
        # Winograd's tiles mix pixels that the convolution itself keeps apart.
        shares["winograd"] *= 3 if data in ("zeros", "outliers") else 1
        self.theme = rng.choices(list(shares), list(shares.values()))[0]
        self.dtype = rng.choices(
            ["f32", "bf16", "f16", "f64"], [82 * (4 if self.theme == "winograd" else 1), 11, 5, 2]
        )[0]
        self.autocast = self.dtype == "f32" and rng.random() < 0.04 and "bf16"
        self.int8 = None
        if self.dtype == "f32" and not (self.autocast or self.training) and self.theme != "layout" and self.chance(0.2):
            # Eager cannot find the range of a tensor that holds NaN.
            self.int8 = "dynamic" if data != "non-finite" and self.chance(0.4) else "static"
        self.sizes, self.smallest = [{}], None
        if path in ("saved", "fxdnn.compile"):
            # `Dim.AUTO` fixes a size that is 0 or 1 in the example, and takes two that are equal there for one.
            self.smallest = 3 if self.chance(0.85) else None
            general = (3, 4, 5, 6, 7, 9, 10, 17)
            first = dict(zip("nm", rng.sample(general, 2), strict=True))
            others = [n for n in general + (0, 1, 1, 2, 33) * (not self.smallest) if n != first["n"]]
            count = self.one_of(1, 1, 2)
            self.sizes = [first, *({"n": rng.choice(others), "m": rng.choice(others)} for _ in range(count))]
        elif self.chance(0.1 if self.training else 0.25):
            choices = (2, 3, 4, 5, 6, 7, 9, 17) * 3 + (0, 1, 1, 33)
            count = rng.randint(2, 3) if path == "direct" else 2
            self.sizes = [{"n": rng.choice(choices), "m": rng.choice(choices)} for _ in range(count)]
        self.scopes = [NAMES | sizes for sizes in self.sizes]
        self.lines, self.values, self.shown, self.count = [], [], [], 0

    # The program so far

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, *choices):
        return self.random.choice(choices)

    def tensor(self, name):
        return self.scopes[0][name]

    def shape(self, name):
        """Numbers, and text for the sizes that change."""
        _require(len({scope[name].dim() for scope in self.scopes}) == 1)
        columns = zip(*(scope[name].shape for scope in self.scopes), strict=True)
        symbols = {tuple(sizes[symbol] for sizes in self.sizes): symbol for symbol in self.sizes[0]}
        return [symbols.get(sizes) or (sizes[0] if len(set(sizes)) == 1 else "?") for sizes in columns]

    def fixed(self, name, axis):
        _require(-len(shape := self.shape(name)) <= axis < len(shape) and isinstance(shape[axis], int))
        return shape[axis]

    def rank(self, name):
        return self.tensor(name).dim()

    def axis(self, name):
        _require(self.rank(name))
        return self.random.randrange(self.rank(name))

    def fresh(self, letter):
        self.count += 1
        return f"{letter}{self.count}"

    def declare(self, kind, shape, like=None, **settings):
        _require("?" not in shape and (kind == "given" or all(isinstance(size, int) for size in shape)))
        dtype = settings.pop("dtype", _DTYPES[self.tensor(like).dtype] if like else self.dtype)
        if len(shape) > 1 and self.chance(0.25 if kind == "given" else 0.1):
            last = (0, *range(2, len(shape)), 1)
            settings.setdefault("order", self.one_of(last, tuple(self.random.sample(last, len(last)))))
        if settings.get("order") == tuple(range(len(shape))):
            del settings["order"]
        if shape and self.chance(0.06) and "shares" not in settings:
            settings["gap"] = self.one_of(1, 3)
        words = [f"[{', '.join(map(str, shape))}]", *[dtype] * (dtype != "f32")]
        text = f"{kind}({', '.join([*words, *(f'{key}={value!r}' for key, value in settings.items())])})"
        name = self.fresh("x" if kind == "given" else "w")
        arguments = [eval(text, scope) for scope in self.scopes]
        _require(all(argument.layout()[1] <= _MAX_ELEMENTS for argument in arguments))
        for scope, argument in zip(self.scopes, arguments, strict=True):
            memory = scope[f"{argument.shares}_memory"] if argument.shares else argument.memory(name, 0)
            scope[name], scope[f"{name}_memory"] = argument.view(memory), memory
        self.lines.append(f"{name} = {text}")
        return name

    def weight(self, like, *shape, **settings):
        """Now and then it is an input, and so cannot be packed, or is made from int8."""
        if self.int8 and len(shape) > 1 and self.chance(0.9):
            return self.int8_weight(shape)
        if self.chance(0.07):
            return self.declare("given", shape, like, scale=round(max(math.prod(shape[1:]), 1) ** -0.5, 2), **settings)
        if len(shape) > 1 and self.chance(0.08):
            levels = self.declare("weight", shape, dtype="i8", scale=1)
            scales = self.declare("weight", [shape[0], *[1] * (len(shape) - 1)], like, scale=0.003)
            self.run(f"{(name := self.fresh('v'))} = {levels}.to({_DTYPES[self.tensor(like).dtype]}) * {scales}")
            return name
        return self.declare("weight", shape, like, **settings)

    def int8_weight(self, shape):
        levels, scale = self.declare("weight", shape, dtype="i8", scale=1), 0.02 * max(math.prod(shape[1:]), 1) ** -0.5
        expression = f"Q.dequantize_per_tensor({levels}, {scale:.2g}, {self.one_of(0, 0, 0, 3)}, -128, 127, i8)"
        if self.chance(0.7):
            scales = self.declare("weight", shape[:1], positive=True, scale=round(scale, 5), buffer=True)
            zero_points = self.declare("weight", shape[:1], dtype="i64", scale=self.one_of(0, 0, 0, 0, 0, 1))
            expression = f"Q.dequantize_per_channel({levels}, {scales}, {zero_points}, 0, -128, 127, i8)"
        self.run(f"{(name := self.fresh('v'))} = {expression}")
        return name

    def quantized(self, x, probability=0.9):
        """In a quantized program, the value after a trip through 8 bits."""
        if not self.int8 or not self.chance(probability):
            return x
        _require(self.tensor(x).dtype == torch.float32 and all(scope[x].numel() for scope in self.scopes))
        if self.int8 == "dynamic":
            return self.value(f"dynamic({x}, {self.one_of('u8', 'u8', 'i8')})")
        low, high = min(self.tensor(x).min().item(), 0), max(self.tensor(x).max().item(), 0.1)
        scale = float(f"{(high - low) / self.one_of(255, 255, 127, 400):.2g}")
        zero_point = min(round(-low / scale), 255)
        return self.value(
            f"static({x}, {scale}, {self.one_of(f'{zero_point}, u8', f'{zero_point}, u8', f'{zero_point - 128}, i8')})"
        )

    def run(self, line):
        try:
            for scope in self.scopes:
                with autocast(self.autocast):
                    exec(line, scope)
        except _EAGERS_ERRORS:
            raise _Unfit from None
        if name := name_of(line):
            for tensor in (scope[name] for scope in self.scopes):
                _require(tensor.numel() <= _MAX_ELEMENTS and tensor.dim() <= 6)
                _require(not tensor.numel() or tensor.abs().max() <= _MAX_MAGNITUDE)
        self.lines.append(line)

    def value(self, expression):
        self.run(f"{(name := self.fresh('v'))} = {expression}")
        self.values.append(name)
        return name

    def pick(self):
        return self.random.choice(self.values[-1:] if self.chance(0.75) else self.values)

    def partner(self, x, *, broadcasts=True):
        """An earlier value of this shape, or a new argument that broadcasts to it."""
        shape = self.shape(x)
        alike = [v for v in self.values if all(scope[v].shape == scope[x].shape for scope in self.scopes)]
        if len(alike) > 1 and self.chance(0.6):
            return self.random.choice(alike)
        if broadcasts and self.chance(0.7):
            shape = [1 if size == "?" or self.chance(0.5) else size for size in shape]
            shape = shape[self.random.randint(0, len(shape)) if self.chance(0.4) else 0 :]
        is_fixed = all(isinstance(size, int) for size in shape)
        return self.declare("weight" if is_fixed and self.chance(0.5) else "given", shape, x)

    def bias(self, x, size):
        return self.weight(x, size) if self.chance(0.2 if self.data == "zeros" else 0.7) else None

    # Steps. Each takes a value and gives one.

    def activation(self, x):
        if x.startswith("v") and self.chance(0.12):
            self.run(self.one_of(*_IN_PLACE).format(x))
            return x
        return self.value(self.one_of(*_ACTIVATIONS).format(x))

    def binary(self, x):
        return self.value(self.one_of(*_BINARY).format(*self.random.sample([x, self.partner(x)], 2)))

    def masked(self, x):
        shape = [1 if size == "?" or self.chance(0.3) else size for size in self.shape(x)]
        mask = self.declare("given", shape, dtype="mask")
        if self.chance(0.5):
            return self.value(f"torch.where({mask}, {x}, {self.partner(x)})")
        return self.value(self.one_of(f"{x}.masked_fill({mask}, -2.0)", f"{x} * {mask}"))

    def tail(self, x):
        for _ in range(self.one_of(0, 0, 1, 1, 1, 2, 3)):
            x = self.one_of(self.activation, self.activation, self.binary)(x)
        return self.quantized(x, 0.5) if self.int8 == "static" else x

    def batch_norm(self, x):
        channels = self.fixed(x, 1)
        scale, shift = (self.weight(x, channels) for _ in range(2))
        affine = self.one_of(f", {scale}, {shift}", f", {scale}, {shift}", f", {scale}", "")
        if self.training and self.chance(0.6):
            statistics = (self.declare("weight", [channels], x, buffer=True, positive=p) for p in (False, True))
            return self.value(f"F.batch_norm({x}, {', '.join(statistics)}{affine}, training=True)")
        mean, variance = self.weight(x, channels, buffer=True), self.weight(x, channels, positive=True, buffer=True)
        return self.value(f"F.batch_norm({x}, {mean}, {variance}{affine})")

    def convolution(self, x, outputs, taps, groups=1, name="conv", **window):
        rank, inputs = self.rank(x) - 2, self.fixed(x, 1)
        _require(1 <= rank <= 3 and inputs)
        x = self.quantized(x)
        channels = (outputs, inputs // groups) if name == "conv" else (inputs, outputs // groups)
        weight = self.weight(x, *channels, *(taps if isinstance(taps, tuple) else (taps,) * rank))
        settings = "".join(f", {key}={value!r}" for key, value in (window | {"groups": groups}).items())
        y = self.value(f"F.{name}{rank}d({x}, {weight}, {self.bias(x, outputs)}{settings})".replace(", groups=1)", ")"))
        # Eager's transposed convolution may give an empty image, but PyTorch cannot trace that.
        _require(all(all(scope[y].shape[2:]) for scope in self.scopes))
        if self.data == "zeros" and self.chance(0.5):
            # Most tails would hide noise in the zeros, so the value itself is returned too.
            self.shown.append(y)
        return self.tail(self.batch_norm(y) if self.chance(0.3) else y)

    def conv(self, x):
        inputs, rank = self.fixed(x, 1), self.rank(x) - 2
        groups = self.one_of(1, 1, 1, self.one_of(1, *(n for n in range(2, inputs + 1) if inputs % n == 0)))
        outputs = self.one_of(inputs, groups * self.one_of(*(_WIDTHS if groups < 3 else (1, 2, 3))))
        taps = self.one_of(1, 1, 3, 3, 2, 5, tuple(self.one_of(1, 2, 3) for _ in range(rank)))
        window = {"padding": self.one_of(0, 1, 1, 2, tuple(self.one_of(0, 1) for _ in range(rank)))}
        window |= self.one_of({}, {}, {}, {"stride": 2}, {"dilation": 2}, {"stride": taps, "padding": 0})
        if self.chance(0.12):
            return self.convolution(x, outputs, taps, groups, "conv_transpose", **window)
        return self.convolution(self.pad(x) if self.chance(0.1) else x, outputs, taps, groups, **window)

    def residual_conv(self, x):
        y = self.convolution(x, self.fixed(x, 1), 3, padding=1)
        if self.chance(0.5):
            return self.value(f"({y} + {x}).relu()")
        self.run(f"{y} += {x}")
        return y

    def winograd(self, x):
        groups = 2 if self.fixed(x, 1) in (64, 66, 80, 96, 128) and self.chance(0.5) else 1
        outputs = groups * self.one_of(32, 33, 40, 48, 64)
        return self.convolution(x, outputs, 3, groups, padding=self.one_of(0, 1, 1, 1, 2, (1, 0)))

    def pointwise_conv(self, x):
        return self.convolution(x, self.one_of(*_WIDTHS, *_WIDE), 1)

    def bottleneck(self, x):
        inputs, y = self.fixed(x, 1), x
        if self.chance(0.8):
            stem = inputs <= 4 and self.chance(0.7)
            window = {"stride": self.one_of(1, 2), "padding": 1} if stem else {}
            y = self.convolution(x, self.one_of(24, 40, 48, 50, 64), 3 if stem else 1, **window)
        taps, channels = self.one_of(3, 3, 3, 5), self.fixed(y, 1)
        y = self.convolution(
            y, channels, taps, channels, padding=self.one_of(taps // 2, 0, 1), stride=self.one_of(1, 1, 2)
        )
        y = self.convolution(y, self.one_of(inputs, inputs, 10, 16), 1) if self.chance(0.8) else y
        return self.value(f"{y} + {x}") if self.shape(x) == self.shape(y) else y

    def pool(self, x):
        _require(3 <= self.rank(x) <= 5)
        rank, window = self.rank(x) - 2, self.one_of("2", "3, 2, 1", "3, 1, 1", "2, 1", "3, 2, ceil_mode=True")
        adaptive = f"F.adaptive_avg_pool{rank}d({x}, {self.one_of(1, 1, 2)})"
        others = (adaptive, f"F.interpolate({x}, scale_factor=2.0)", f"{x} * {adaptive}.sigmoid()")
        return self.value(self.one_of(*(f"F.{kind}_pool{rank}d({x}, {window})" for kind in ("max", "avg")), *others))

    def pad(self, x):
        amounts = [self.one_of(0, 1, 1, 2, -1) for _ in range(self.one_of(2, 4))]
        return self.value(f"F.pad({x}, {amounts}{self.one_of('', '', '', ', value=0.5')})")

    def size(self, x):
        """An axis, if possible one whose size changes, and the fields for a formula of that size."""
        changing = [axis for axis, size in enumerate(self.shape(x)) if not isinstance(size, int)]
        axis = self.one_of(*changing, changing[-1]) if changing else self.axis(x)
        return axis, {"n": f"{x}.shape[{axis}]", "k": self.one_of(2, 3, 4, 4, 8)}

    def windows(self, x):
        """Pads or crops an axis to whole windows, and cuts it into them."""
        axis, fields = self.size(x)
        if self.chance(0.75):
            padding = self.one_of(*_PADDINGS).format(**fields)
            y = self.value(f"F.pad({x}, [{'0, 0, ' * (self.rank(x) - 1 - axis)}0, {padding}])")
        else:
            y = self.value(
                f"{x}.narrow({axis}, 0, {self.one_of('{n} - {n} % {k}', '{n} // {k} * {k}').format(**fields)})"
            )
        y = self.value(f"{y}.unflatten({axis}, (-1, {fields['k']}))")
        if self.chance(0.6):
            return self.value(f"{y}.{self.one_of('mean', 'amax', 'sum')}({axis + 1})")
        return self.value(f"{y}.softmax({axis + 1}).flatten({axis}, {axis + 1})[{':, ' * axis}:{fields['n']}]")

    def size_arithmetic(self, x):
        axis, fields = self.size(x)
        amount, before = self.one_of(*_AMOUNTS).format(**fields), ":, " * axis
        padded = f"F.pad({x}, [{'0, 0, ' * (self.rank(x) - 1 - axis)}{amount}, 1])"
        return self.value(
            self.one_of(padded, padded, f"{x}[{before}{amount}:]", f"{x}[{before}:{amount}]", f"{x} * ({amount})")
        )

    def resize(self, x):
        _require(3 <= self.rank(x) <= 5)
        axes, linear = range(2, self.rank(x)), ("linear", "bilinear", "trilinear")[self.rank(x) - 3]
        mode = self.one_of(
            "nearest", "nearest", "nearest-exact", "area", linear, linear, *["bicubic"] * (len(axes) == 2)
        )
        factors = tuple(self.one_of(0.5, 0.7, 1.0, 1.1, 1.5, 2.0, 2.0) for _ in axes)
        sizes = (self.one_of("5", "8", "{} * 2", "{} // 2 + 1", "{} + 1", "{}").format(f"{x}.shape[{a}]") for a in axes)
        target = self.one_of(f"scale_factor={factors}", f"scale_factor={factors}", f"size=[{', '.join(sizes)}]")
        corners = ", align_corners=True" * (mode in (linear, "bicubic") and self.chance(0.3))
        return self.value(f"F.interpolate({x}, {target}, mode={mode!r}{corners})")

    def project(self, x, outputs):
        inputs, x = self.fixed(x, -1), self.quantized(x)
        if self.int8 or self.chance(0.7):
            return self.value(f"F.linear({x}, {self.weight(x, outputs, inputs)}, {self.bias(x, outputs)})")
        weight = self.declare("weight", [inputs, outputs], x, scale=round(max(inputs, 1) ** -0.5, 2))
        if self.rank(x) == 2 and self.chance(0.5):
            scales = self.one_of("", "", ", beta=0.5, alpha=2")
            return self.value(f"torch.addmm({self.weight(x, outputs)}, {x}, {weight}{scales})")
        return self.value(f"{x} @ {weight}")

    def linear(self, x):
        widths = _WIDE if self.fixed(x, -1) >= _WIDE[0] else (*_WIDTHS, 0)
        return self.tail(self.project(x, self.one_of(self.fixed(x, -1), self.one_of(*widths))))

    def parallel_linears(self, x):
        outputs = self.one_of(self.fixed(x, -1), self.one_of(*_WIDTHS))
        a, b = (self.tail(self.project(x, outputs)) for _ in range(2))
        return self.value(self.one_of(f"F.silu({a}) * {b}", f"{a} + {b}", f"torch.cat([{a}, {b}], -1)"))

    def matmul(self, x):
        _require(self.rank(x) >= 2)
        if self.chance(0.5):
            other = self.partner(x, broadcasts=False)
            return self.tail(self.value(self.one_of(f"{x} @ {other}.mT * 0.1", f"{x}.mT @ {other} / 8")))
        *batch, _, inner = self.shape(x)
        shape = [*(self.one_of(1, size) for size in batch), inner, self.one_of(*_SMALL)]
        return self.tail(self.value(f"{x} @ {self.declare('given', shape, x, scale=0.25)}"))

    def attention(self, x):
        _require(self.rank(x) == 3)
        heads, size, shared = self.one_of(1, 2, 4), self.one_of(1, 4, 7, 8, 16, 20, 64), self.chance(0.2)

        def split(count):
            return self.value(f"{self.project(x, count * size)}.unflatten(-1, ({count}, {size})).transpose(1, 2)")

        q, k, v = split(heads * (1 + shared)), split(heads), split(heads)
        if self.chance(0.25):
            q = self.value(f"{q}[:, :, -{self.one_of(1, 1, 2)}:]")
        if self.chance(0.25):
            past = [self.shape(x)[0], heads, self.one_of(0, 1, 5, 40, *self.sizes[0]), size]
            k, v = (self.value(f"torch.cat([{self.declare('given', past, x)}, {new}], 2)") for new in (k, v))
        shape = [*(self.one_of(1, n) if n != "?" else 1 for n in self.shape(q)[:3]), self.shape(k)[2]]
        kind = self.one_of(None, None, "causal", "mask", _DTYPES[self.tensor(x).dtype])
        mask = self.declare("given", shape, dtype=kind) if kind not in (None, "causal") else None
        if self.chance(0.6):
            settings = f"{mask}, is_causal={kind == 'causal'}, enable_gqa={shared}{self.one_of('', ', scale=0.3')}"
            y = self.value(f"F.scaled_dot_product_attention({q}, {k}, {v}, {settings})")
        else:
            k, v = (self.value(f"{part}.repeat_interleave(2, 1)") if shared else part for part in (k, v))
            scores = self.value(f"{q} @ {k}.mT / {size**0.5:.3f}")
            masked = f"{scores}.masked_fill(~{mask}, -1e4)" if kind == "mask" else f"({scores} + {mask})"
            y = self.value(f"{masked if mask else scores}.softmax(-1) @ {v}")
        return self.project(self.value(f"{y}.transpose(1, 2).flatten(2)"), self.fixed(x, -1))

    def norm(self, x):
        width = self.fixed(x, -1)
        kind = self.one_of("layer", "layer", "rms", "spelled", "softmax", "softmax", "group", "batch")
        if kind == "batch":
            return self.batch_norm(x)
        if kind == "softmax" and self.chance(0.15):
            return self.value(f"{x}.softmax(-1).log()")
        if kind == "softmax":
            return self.value(f"{x}.{self.one_of('softmax', 'log_softmax')}({self.one_of(-1, self.axis(x))})")
        if kind == "group":
            channels = self.fixed(x, 1)
            groups = self.one_of(1, *(n for n in range(2, channels + 1) if channels % n == 0))
            return self.tail(
                self.value(f"F.group_norm({x}, {groups}, {self.bias(x, channels)}, {self.bias(x, channels)})")
            )
        if kind == "layer":
            return self.value(f"F.layer_norm({x}, [{width}], {self.bias(x, width)}, {self.bias(x, width)})")
        x = self.value(f"{x} - {x}.mean(-1, keepdim=True)") if kind == "spelled" else x
        return self.value(f"{x} * ({x}.pow(2).mean(-1, keepdim=True) + 1e-3).rsqrt() * {self.weight(x, width)}")

    def reduce(self, x):
        axes, function = sorted({self.axis(x), self.axis(x)}), self.one_of("sum", "mean", "amax", "amin")
        y = self.value(f"{x}.{function}({axes}, keepdim={self.chance(0.7)})")
        return self.value(f"{x} - {y}") if self.chance(0.4) else y

    def index(self, x):
        part = self.one_of("1:", ":-1", "::2", ":2", "1:3", "1::3", "0", "-1", ":", "None", "-2:", ":1", "2:2")
        return f"[{':, ' * self.axis(x)}{part}]"

    def view(self, x):
        a, b, rank = self.axis(x), self.axis(x), self.rank(x)
        order = self.random.sample(range(rank), rank)
        return self.value(
            x
            + self.one_of(
                *(self.index(x), self.index(x), self.index(x), f".transpose({a}, {b})", f".permute({order})"),
                *(f".flatten({min(a, b)}, {max(a, b)})", f".unflatten({a}, ({self.one_of(2, 3, 4)}, -1))"),
                *(f".unsqueeze({a}).expand({[-1] * a + [2] + [-1] * (rank - a)})", f".squeeze({a})", ".detach()"),
                *(f".chunk(2, {a})[-1]", f".reshape(-1, {x}.shape[-1])", f".transpose({a}, {b}).contiguous()"),
                *(".contiguous()", ".clone()", ".contiguous(memory_format=channels_last)", ".flatten(2).mT"),
            )
        )

    def concat(self, x):
        axis = self.axis(x)
        if self.chance(0.2):
            a, b = (self.value(f"{x}.chunk(2, {axis})[{half}]") for half in (0, 1))
            return self.value(f"torch.cat([{self.one_of(f'-{b}, {a}', f'{a}, {b}')}], {axis})")
        makers = [self.activation, lambda x: self.partner(x, broadcasts=False), lambda x: x]
        if self.chance(0.5):
            makers, axis = self.one_of(([self.pointwise_conv], 1), ([self.linear], -1))
        parts = [self.one_of(*makers)(x) for _ in range(self.one_of(1, 2, 2, 3))] + [x] * self.chance(0.5)
        self.random.shuffle(parts)
        return self.value(f"torch.{self.one_of('cat', 'cat', 'cat', 'stack')}([{', '.join(parts)}], {axis})")

    def write(self, x):
        target = self.value(x + self.index(x)) if self.chance(0.6) else x
        if self.chance(0.35):
            self.run(self.one_of(*_IN_PLACE, "{}.zero_()", "{}.fill_(2)").format(target))
        else:
            # What eager does when source and target overlap is not defined.
            source = self.partner(target)
            memories = {self.tensor(name).untyped_storage().data_ptr() for name in (source, target)}
            source = self.value(f"{source}.cos()") if len(memories) == 1 or self.chance(0.3) else source
            self.run(f"{target}.{self.one_of('add_', 'mul_', 'copy_', 'sub_')}({source})")
        return self.one_of(x, x, target)

    def cast(self, x):
        return self.value(f"{x}.to({self.one_of('f32', 'f32', 'bf16', self.dtype)})")

    def other(self, x):
        """Mostly ops that run on PyTorch's kernels, between those that do not."""
        axis = self.axis(x)
        if self.chance(0.15):
            ids = self.declare("given", self.shape(x)[:-1], dtype="i64")
            return self.value(f"{x} + F.embedding({ids}, {self.weight(x, 4, self.fixed(x, -1))})")
        if self.chance(0.2):
            part = self.partner(self.value(f"{x}.narrow({axis}, 1, 1)"), broadcasts=False)
            update = self.one_of(f"slice_scatter({part}, {axis}, 1, 2)", f"index_copy({axis}, torch.arange(1), {part})")
            y = self.value(f"{x}.{update}")
            self.run(f"{x}.copy_({y})")
            return self.one_of(x, y)
        calls = (f".cumsum({axis})", f".flip({axis})", f".roll(1, {axis})", ".tril()", f".sort({axis})[0]")
        made = (f" + torch.rand_like({x})", f" * torch.ones_like({x})", f" + torch.arange({x}.shape[-1])")
        return self.value(x + self.one_of(*calls, *made, f" / max({x}.shape[{axis}], 1)"))

    def repeat(self, x):
        """The same steps again, with weights of their own."""
        outer, seed, residual = self.random, self.random.random(), self.chance(0.6)
        try:
            for _ in range(outer.randint(2, 3)):
                self.random, y, before = random.Random(seed), x, self.values
                self.values = [x]
                for _ in range(2):
                    y = self.step(y, repeats=False)
                self.values = before + self.values[1:]
                x = self.value(f"{x} + {y}") if residual and x != y and self.shape(x) == self.shape(y) else y
        finally:
            self.random = outer
        return x

    def step(self, x, *, repeats=True):
        weights = _COMMON | _THEMES[self.theme][2] | ({} if repeats else {"repeat": 0})
        weights |= {"windows": 3, "size_arithmetic": 1.5} if self.sizes[0] else {}
        weights |= {"repeat": 0.2} if repeats and self.path != "direct" else {}
        weights |= {"write": 0} if self.training else {}
        for _ in range(8):
            lines, values = len(self.lines), len(self.values)
            try:
                return getattr(self, self.random.choices(list(weights), list(weights.values()))[0])(x)
            except _Unfit:
                del self.lines[lines:], self.values[values:]
        return x

    def first_input(self):
        shape = [self.one_of(*choices) for choices in self.one_of(*_THEMES[self.theme][1])]
        if self.chance(0.03):
            shape[self.random.randrange(len(shape))] = 0
        free = (
            [0, 2, 3][: max(len(shape) - 1, 1)] if "conv" in _THEMES[self.theme][2] else range(max(len(shape) - 1, 1))
        )
        for symbol in self.sizes[0]:
            if symbol == "n" or self.chance(0.2 if self.path == "saved" else 0.6):
                shape[self.one_of(*free)] = symbol
        x = self.declare("given", shape)
        self.values.append(x)
        if self.chance(0.06) and not self.training and "gap" not in self.lines[-1]:
            self.values.append(self.declare("given", shape, shares=x))
        elif self.chance(0.06) and not self.sizes[0]:
            self.values.append(self.declare("weight", shape))

    # What is decided once the lines are there. They were tried on plain numbers.

    def unusual_numbers(self, dtype):
        """The keywords that make an argument's numbers those of this program's kind."""
        largest, sign = torch.finfo(NAMES[self.autocast or _DTYPES[dtype]]).max, self.one_of(1, -1)
        large = self.one_of(*(n for n in (95.0, 9999.0, 9999.0, 6e4, 1e9, 1e20) if n < largest))
        if self.data == "non-finite":
            spots = self.one_of("nan,", "nan,", "inf,", "-inf,", "inf, -inf", "nan, inf, -inf")
            return self.one_of(*[f"spots=({spots})"] * 2, f"region={self.one_of('nan', '-inf', '-inf', 'inf')}")
        if self.data == "outliers":
            return self.one_of(f"region={sign * large}", f"spots=({sign * large},)")
        if self.data == "scaled":
            factors = [
                n for n in (1e-20, 1e-8, 1e-4, 1e-2, 30.0, 30.0, 1e3, 1e6, 1e12) if 1 / largest < n < largest / 50
            ]
            return self.one_of(
                *[f"times={self.one_of(*factors)}"] * 2, f"offset={sign * self.one_of(10.0, 100.0, 1e3, 1e4)}"
            )
        return "region=0.0"

    def spoil(self):
        """The first input gets unusual numbers, and now and then another argument."""
        for index, line in enumerate(self.lines):
            argument = is_argument(line) and eval(line.partition(" = ")[2], self.scopes[0])
            if not argument or not argument.dtype.is_floating_point or argument.shares:
                continue
            if not argument.is_weight and not argument.positive and (not index or self.chance(0.3)):
                self.lines[index] = f"{line[:-1]}, {self.unusual_numbers(argument.dtype)})"
            elif self.data == "scaled" and self.chance(0.15):
                self.lines[index] = f"{line[:-1]}, times={self.one_of(1e-4, 1e-2, 100.0)})"
            elif self.data == "zeros" and not argument.positive and self.chance(0.15):
                self.lines[index] = f"{line[:-1]}, region=0.0)"

    def edits(self):
        """Each is of one weight, since an edit that is seen may cause all to be read again."""
        names = [name for name in map(name_of, self.lines) if name and name.startswith("w")]
        names = [name for name in names if self.tensor(name).dtype != torch.int64]
        names += [name for name in names if self.rank(name) > 1] * 2
        return [(self.one_of(*names), self.one_of(*EDITS)) for _ in range(self.one_of(1, 1, 2) if names else 0)]

    def enough_lines(self):
        """Most of the time goes into tracing with symbolic sizes, which `save` does several times."""
        if self.path == "direct":
            return 10 if self.sizes[0] else math.inf
        return 4 if self.sizes[0] else 7

    def text(self):
        while not self.values:
            try:
                self.first_input()
            except _Unfit:
                continue
        for _ in range(self.random.randint(*_THEMES[self.theme][3])):
            if sum(not is_argument(line) for line in self.lines) >= self.enough_lines():
                break
            self.values.append(self.step(self.pick()))
        unused = (v for v in dict.fromkeys(self.values[:-1]) if len(re.findall(rf"\b{v}\b", " ".join(self.lines))) == 1)
        results = [self.values[-1], *(v for v in unused if self.chance(0.8))]
        results += [self.random.choice(self.values) for _ in range(self.one_of(0, 0, 0, 1, 1, 2))]
        results += [v for v in self.shown if v in self.values and v not in results]
        if self.data != "plain":
            self.spoil()
        options = _OPTIONS + [{"strict_nan": False}] * (self.data == "plain")
        entry = {"direct": None, "saved": "fxdnn.compile", "training": "torch.compile"}.get(self.path, self.path)
        settings = {
            "sizes": self.sizes[0] and self.sizes,
            "options": self.chance(0.15) and self.one_of(*options),
            "autocast": self.autocast,
            "threads": self.one_of(1, 1, 3, None, None),
            "ways": self.chance(0.7 if self.theme == "winograd" else 0.3) and self.random.randint(1, 99),
            "entry": entry,
            "saved": self.path == "saved",
            "smallest": self.smallest,
            "training": self.training,
            "levels": self.one_of(*[None] * 8, (0,), (1,)) if entry else self.one_of((0, 2), (1, 2), (2,)),
            "own_symbols": not entry and self.sizes[0] and self.chance(0.5),
        }
        header = [f"{name} = {value!r}" for name, value in settings.items() if value]
        header += ["guarded = False"] * bool(entry and self.chance(0.6))
        header += [f"edits = {self.edits()}"] * self.chance(0.8)
        return "\n".join([*header, *self.lines, f"results = [{', '.join(results)}]\n"])


_COMMON = {"activation": 2, "binary": 2, "view": 3, "write": 2, "concat": 2, "norm": 3, "reduce": 1.5}
_COMMON |= {"masked": 0.7, "other": 1.5, "cast": 0.6, "pad": 0.5, "repeat": 1, "resize": 0.8}
_COMMON |= {"windows": 0.2, "size_arithmetic": 0.2}
_BATCH, _SIDE, _LARGE = (1, 1, 2, 3), (3, 4, 5, 6, 7, 8, 9, 11, 14), (24, 27, 28, 30, 33)
_THEMES = {
    # How often, the first input's sizes, the steps beyond the common ones, and how many steps.
    "layout": (
        20,
        [[_SMALL] * rank for rank in (1, 2, 3, 3, 4)],
        {"view": 8, "write": 5, "linear": 2, "matmul": 2},
        (3, 8),
    ),
    "matrix": (
        20,
        [[_SMALL, _WIDTHS], [_BATCH, _SMALL, _WIDTHS]],
        {"linear": 9, "parallel_linears": 3, "matmul": 4},
        (2, 4),
    ),
    "wide": (8, [[(*_SMALL, 33, 70), _WIDE], [_BATCH, _SMALL, _WIDE]], {"linear": 25, "parallel_linears": 4}, (1, 2)),
    "attention": (10, [[_BATCH, (*_SMALL, 35, 70), _WIDTHS]], {"attention": 30, "linear": 3}, (1, 2)),
    "image": (
        28,
        [[_BATCH, _WIDTHS, *[_SIDE] * rank] for rank in (1, 2, 2, 2, 2, 2, 2, 3)],
        {"conv": 12, "residual_conv": 3, "pointwise_conv": 2, "bottleneck": 2, "pool": 5},
        (1, 4),
    ),
    "winograd": (
        7,
        [[_BATCH, (32, 35, 48, 64), _SIDE, _SIDE], [(1, 2), (32, 35, 48), (9, 14, 16), (11, 14, 18)]],
        {"conv": 1, "winograd": 25, "residual_conv": 10},
        (1, 2),
    ),
    "mobile": (7, [[(1, 2, 2), (3, 8, 12, 16), _LARGE, _LARGE]], {"conv": 1, "bottleneck": 40}, (1, 2)),
}


def generate(seed):
    """If eager raises on the whole program, as on a gradient through a write, the seed's next one is taken."""
    rng = random.Random(seed)
    path, data = (rng.choices(list(table), list(table.values()))[0] for table in (_PATHS, _DATA))
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        while True:
            text = _Generator(rng, path, data).text()
            with suppress(*_EAGERS_ERRORS):
                Program(text).observe()
                return text
