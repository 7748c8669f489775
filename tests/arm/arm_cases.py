"""Small fx programs that between them reach every kind of kernel, and each of its ways to multiply."""

import math
import re
from typing import NamedTuple

import torch
from xdsl.irdl import irdl_op_definition

from fxdnn.dialects.pointwise import FUNCTIONS
from fxdnn.extend import TENSOR, GeneratedOp, KernelBuilder, Param, generates, runs
from fxdnn.runtime.tensors import TORCH_DTYPES
from fxdnn.support.text import Source
from fxdnn.tools.command import new_context

SPECIAL = [0.0, -0.0, 1.0, -2.5, 0.5, 0.1, 7.0, 1e-40, 3e37, -3e37, 88.0, -104.0, math.inf, -math.inf, math.nan]


@irdl_op_definition
class ProjectOp(GeneratedOp):
    """As from another package: `x @ w`, where `w` has 16 columns."""

    name = "example.project"
    x = Param(TENSOR)
    w = Param(TENSOR)


runs(ProjectOp)(lambda x, w: x @ w)


@generates(ProjectOp)
def _project(op, isa, schedule):
    k = KernelBuilder(op, isa, schedule)
    x, w, out = map(k.tensor, (op.x, op.w, op.result))

    def one_row(row):
        (vectors,) = k.matmul(k.tile(1, 16 // isa.lanes), [x[row, 0]], w[0, 0], x.shape[1], unroll=4)
        for position, vector in enumerate(vectors):
            out[row, position * isa.lanes].store(vector)

    k.parallel(x.shape[0], one_row, cost=16 * x.shape[1])
    return k.finish()


def parse(text):
    (context := new_context()).load_op(ProjectOp)
    return Source(text).parse(context, 0, len(text))


class Case(NamedTuple):
    """Arguments named `w...` are weights, and values named `out...` are results. Types are written `f32[2, 3]`."""

    needs: str
    """The ops that lowering must make. With `+`, an instruction that the kernels must use if the CPU has it."""
    arguments: dict[str, str]
    lines: list[str]
    sizes: tuple[int, ...] = (0,)
    """The values of `s0` to run."""

    @property
    def text(self):
        results = {}
        for line in self.lines:
            names, types = line.partition(" = ")[0].split(", "), re.findall(r"\w+\[.*?\]", line.rpartition(" : ")[2])
            results |= {name: type for name, type in zip(names, types, strict=True) if name.startswith("%out")}
        parameters = (
            f"%{name}: {type}" + f' {{fx.weight = "{name}"}}' * name.startswith("w")
            for name, type in self.arguments.items()
        )
        types = ", ".join(results.values())
        lines = [f"func.func @main({', '.join(parameters)}) -> ({types}) {{", *self.lines]
        text = "\n".join([*lines, f"func.return {', '.join(results)} : {types}", "}"])
        return re.sub(r"\b(bool|b?f\d+|u?i\d+)\[.*?\]", r"!fx.tensor<\g<0>>", text)

    def calls(self):
        """Seeded arguments for each size. The weights are the same in all."""
        torch.manual_seed(0)
        weights = {name: _values(name, type, 0) for name, type in self.arguments.items() if name.startswith("w")}
        return [
            [weights[name] if name in weights else _values(name, type, size) for name, type in self.arguments.items()]
            for size in self.sizes
        ]


def _values(name, type, size):
    dtype, *shape = re.findall(r"\w+", type.replace("s0", str(size)))
    dtype, shape = TORCH_DTYPES[dtype], [int(n) for n in shape]
    if name.startswith("special"):
        grid = torch.tensor(SPECIAL, dtype=torch.float64).to(dtype).expand(shape)
        return (grid.T if name.endswith("down") else grid).contiguous()
    if name.endswith("with_nan"):
        return torch.randn(shape).put(torch.tensor([0]), torch.tensor([math.nan]))
    if dtype == torch.bool:
        return torch.rand(shape) < 0.8
    if not dtype.is_floating_point:
        low, high = {torch.int8: (-128, 128), torch.uint8: (0, 256)}.get(dtype, (0, 8))
        return torch.randint(low, high, shape, dtype=dtype)
    # These keep results near 1, where the tolerances are tight.
    scale = 1 / 256 if "scales" in name else math.prod(shape[1:]) ** -0.5 if name.startswith("w") else 1
    return (torch.randn(shape) * scale).to(dtype)


def _linear(dtype, rows, inputs, needs="", sizes=(0,)):
    result = f"{dtype}[{rows}, 75]"
    arguments = {"x": f"{dtype}[{rows}, {inputs}]", "w": f"{dtype}[75, {inputs}]", "wb": f"{dtype}[75]"}
    lines = [f"%y = fx.linear(%x, %w, %wb) : {result}", f"%out = fx.gelu(%y) : {result}"]
    return Case(f"kernel.linear {needs}", arguments, lines, sizes)


def _narrow(bits, rows, inputs, groups, needs, sizes=(0,), *, rounded):
    """A linear with integer weights, whose rows are `rounded` to integers too or else are floats."""
    weights = {"w": f"i8[40, {inputs}]" if bits == 8 else f"ui8[40, {inputs // 2}]", "wb": "f32[40]"}
    weights |= dict.fromkeys(("wscales", "wscales_of_offsets")[: 1 + (bits == 4)], f"f32[40, {groups}]")
    operands = ", ".join(f"%{name}" for name in ("x", *weights))
    if rounded:
        given = {"x": f"i8[{rows}, {inputs}]", "scales": f"f32[{rows}, {groups}]"}
        call = f"quantized_linear({operands}, x_scales = %scales)"
    else:
        given, call = {"x": f"f32[{rows}, {inputs}]"}, f"weight_only_linear({operands})"
    return Case(f"kernel.linear {needs}", given | weights, [f"%out = fx.{call} : f32[{rows}, 40]"], sizes)


def _functions(dtype, names):
    """On all pairs of special values."""
    shape, lines = [len(SPECIAL)] * 2, []
    for function in (FUNCTIONS[name] for name in names):
        values = ({"x": "%special", "y": "%special_down"}.get(name, "2") for name in function.parameters)
        result = f"{'bool' if function.predicate else dtype}{shape}"
        lines.append(f"%out_{function.name} = fx.{function.name}({', '.join(values)}) : {result}")
    return Case("kernel.loop", dict.fromkeys(("special", "special_down"), f"{dtype}{shape}"), lines)


def _attention(kind, dtype, queries, keys, more):
    query = f"{dtype}[1, 4, {queries}, 22]"
    arguments = {"q": query, **dict.fromkeys("kv", f"{dtype}[1, 2, {keys}, 22]"), "mask": f"bool[{queries}, {keys}]"}
    return Case(kind, arguments, [f"%out = fx.attention(%q, %k, %v, {more}, scale = 0.2) : {query}"])


_PADDED = "pad_before = [1, 1], pad_after = [1, 1]"
# Eager's own gelu of a huge number or infinity depends on its layout.
_OF_FLOATS = [f.name for f in FUNCTIONS.values() if f.is_op and "f32" in f.dtypes and "gelu" not in f.name]
_OF_FLOATS.remove("where")

PRODUCTS = {
    "int8": _narrow(8, "s0", 100, 1, "+sdot +smmla", (1, 2, 7, 23), rounded=True),
    "int4": _narrow(4, "s0", 96, 3, "+sdot +smmla", (1, 2, 7, 23), rounded=True),
    "int8-weights": _narrow(8, 1, 96, 1, "+sdot", rounded=False),
    "int4-weights": _narrow(4, "s0", 96, 3, "+sdot", (1, 2, 4, 11), rounded=False),
    "bf16": _linear("bf16", "s0", 412, "+bfmmla", (1, 3, 5, 14)),
}
"""Those whose code depends on more of the CPU than NEON."""

CASES = PRODUCTS | {
    "f32": _linear("f32", "s0", 403, sizes=(1, 2, 7, 130)),
    "f16": _linear("f16", 9, 70),
    "bf16-odd": _linear("bf16", 9, 70),
    "functions": _functions("f32", _OF_FLOATS),
    "functions-f64": _functions("f64", ["exp", "log", "tanh", "maximum", "div"]),
    "functions-f16": _functions("f16", ["mul", "sqrt", "minimum", "lt"]),
    "norms": Case(
        "kernel.loop",
        {"ids": "i64[70, 9]", "w": "f32[8, 101]", "wn": "f32[101]"},
        [
            "%x = fx.embedding(%w, %ids) : f32[70, 9, 101]",
            "%y = fx.layer_norm(%x, %wn, eps = 1.0e-05) : f32[70, 9, 101]",
            "%out = fx.softmax(%y, dim = 2) : f32[70, 9, 101]",
            "%out_narrow = fx.copy(%x) : bf16[70, 9, 101]",
        ],
    ),
    "shared-row": Case(
        "kernel.loop", {"x": "f32[1, 70001]"}, ["%out = fx.layer_norm(%x, eps = 1.0e-05) : f32[1, 70001]"]
    ),
    "attention": _attention("kernel.attention", "f32", 37, 301, "%mask"),
    "attention-causal": _attention("kernel.attention", "bf16", 19, 19, "causal = true"),
    "row-attention": _attention("kernel.row_attention", "f32", 2, 301, "%mask"),
    "winograd": Case(
        "kernel.winograd",
        {"x": "f32[1, 64, 22, 27]", "w": "f32[70, 64, 3, 3]", "wb": "f32[70]"},
        [f"%y = fx.conv(%x, %w, %wb, {_PADDED}) : f32[1, 70, 22, 27]", "%out = fx.relu(%y) : f32[1, 70, 22, 27]"],
    ),
    "depthwise": Case(
        "kernel.depthwise",
        {"x": "f32[1, 6, 56, 57]", "w0": "f32[22, 6, 1, 1]", "w1": "f32[22, 1, 3, 3]", "w2": "f32[10, 22, 1, 1]"},
        [
            "%a = fx.conv(%x, %w0) : f32[1, 22, 56, 57]",
            f"%b = fx.conv(%a, %w1, groups = 22, {_PADDED}) : f32[1, 22, 56, 57]",
            "%c = fx.hardswish(%b) : f32[1, 22, 56, 57]",
            "%out = fx.conv(%c, %w2) : f32[1, 10, 56, 57]",
        ],
    ),
    "conv": Case(
        "kernel.conv",
        {"x": "f32[2, 12, 13, 15]", "w": "f32[38, 6, 3, 3]"},
        [f"%out = fx.conv(%x, %w, groups = 2, stride = [2, 2], {_PADDED}) : f32[2, 38, 7, 8]"],
    ),
    "windows": Case(
        "kernel.window",
        {"x_with_nan": "f32[1, 22, 10, 11]", "w": "f32[22, 1, 3, 3]"},
        [
            f"%out0 = fx.conv(%x_with_nan, %w, groups = 22, {_PADDED}) : f32[1, 22, 10, 11]",
            '%out1 = fx.pool(%x_with_nan, kernel = [2, 2], stride = [2, 2], kind = "max") : f32[1, 22, 5, 5]',
        ],
    ),
    "matmul": Case(
        "kernel.matmul", {"a": "f32[3, 23, 41]", "b": "f32[3, 41, 37]"}, ["%out = fx.matmul(%a, %b) : f32[3, 23, 37]"]
    ),
    "custom": Case(
        "kernel.custom",
        {"x": "f32[7, 22]", "w": "f32[22, 16]"},
        ["%y = example.project(%x, %w) : f32[7, 16]", "%out = fx.tanh(%y) : f32[7, 16]"],
    ),
    "recurrence": Case(
        "kernel.recurrence",
        {"x": "f32[5, 7, 12]", "h": "f32[1, 7, 50]", "wi": "f32[150, 12]", "wh": "f32[150, 50]"},
        ['%out, %out_last = fx.rnn(%x, [%h], [[%wi, %wh]], cell = "gru") : f32[5, 7, 50], f32[1, 7, 50]'],
    ),
    "bags": Case(
        "kernel.bags",
        {"ids": "i64[9, 5]", "w0": "f32[8, 37]", "w1": "f16[8, 16]"},
        [
            '%out0 = fx.embedding_bag(%w0, %ids, mode = "mean") : f32[9, 37]',
            '%out1 = fx.embedding_bag(%w1, %ids, mode = "max") : f16[9, 16]',
        ],
    ),
}
