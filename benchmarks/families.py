"""Each family of optimizations, on against off, on a small model that it applies to.

python benchmarks/families.py [FAMILY ...]
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from timing import interleaved, machine, print_table, relative_error
from torch import Tensor, nn

import fxdnn


class Net(nn.Module):
    def __init__(self, step: Callable[..., Tensor], *layers: nn.Module) -> None:
        super().__init__()
        self.step, self.layers = step, nn.ModuleList(layers)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.step(self.layers, *inputs)


class Cache(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("rows", torch.zeros(2048, 512))

    def forward(self, x: Tensor) -> Tensor:
        self.rows[7] = x
        return self.rows[:8].sum(0)


def linears(*sizes: tuple[int, int]) -> list[nn.Module]:
    return [nn.Linear(*size) for size in sizes]


def image(channels: int, size: int) -> Tensor:
    return torch.randn(1, channels, size, size).contiguous(memory_format=torch.channels_last)


def residual(layers: nn.ModuleList, x: Tensor) -> Tensor:
    h = layers[0](x)
    for narrow, widen in zip(layers[1::2], layers[2::2], strict=True):
        h = (widen(narrow(h).relu()) + h).relu()
    return h.mean((2, 3))


def bottlenecks() -> Net:
    pairs = [layer for _ in range(3) for layer in (nn.Conv2d(256, 64, 1), nn.Conv2d(64, 256, 1))]
    return Net(residual, nn.Conv2d(64, 256, 1), *pairs)


def attention(layers: nn.ModuleList, x: Tensor) -> Tensor:
    q, k, v = (layer(x).unflatten(-1, (6, 64)).transpose(1, 2) for layer in layers)
    return ((q @ k.mT / 8).softmax(-1) @ v).transpose(1, 2).flatten(2)


def each_and_join(layers: nn.ModuleList, *inputs: Tensor) -> Tensor:
    return torch.cat([layer(x).relu() for layer, x in zip(layers, inputs, strict=True)], -1)


def towers(widths: list[int], rows: int, outputs: int) -> tuple[nn.Module, tuple[Tensor, ...]]:
    return Net(each_and_join, *linears(*((width, outputs) for width in widths))), tuple(
        torch.randn(rows, w) for w in widths
    )


def spelled_gelu(layers: nn.ModuleList, x: Tensor) -> Tensor:
    y = layers[0](x)
    return 0.5 * y * (1 + torch.tanh(0.7978845608028654 * (y + 0.044715 * y**3)))


def rms_norm(_: nn.ModuleList, x: Tensor, y: Tensor) -> Tensor:
    h = x + y
    return h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)


def stack(*layers: nn.Module) -> nn.Module:
    return nn.Sequential(*layers)


def inverted_bottleneck(narrow: int, wide: int) -> nn.Module:
    depthwise = nn.Conv2d(wide, wide, 3, padding=1, groups=wide)
    return stack(nn.Conv2d(narrow, wide, 1), nn.ReLU6(), depthwise, nn.ReLU6(), nn.Conv2d(wide, narrow, 1))


@dataclass(frozen=True)
class Family:
    build: Callable[[], tuple[nn.Module, tuple[Tensor, ...]]]
    off: dict[str, object]
    on: dict[str, object]
    decomposed: bool = False


def on_by_default(
    name: str, build: Callable[[], tuple[nn.Module, tuple[Tensor, ...]]], decomposed: bool = False
) -> Family:
    return Family(build, {"disable": [name]}, {}, decomposed)


def off_by_default(name: str, build: Callable[[], tuple[nn.Module, tuple[Tensor, ...]]]) -> Family:
    return Family(build, {}, {"enable": [name]})


def _heads() -> tuple[nn.Module, tuple[Tensor, ...]]:
    return Net(attention, *linears(*[(384, 384)] * 3)), (torch.randn(1, 128, 384),)


def _sdpa() -> tuple[nn.Module, tuple[Tensor, ...]]:
    return Net(lambda _, *qkv: F.scaled_dot_product_attention(*qkv)), tuple(torch.randn(3, 1, 12, 128, 64))


def _rows() -> tuple[Tensor, ...]:
    return tuple(torch.randn(2, 128, 768))


FAMILIES = {
    "tails": on_by_default("fx-fuse-tails", lambda: (bottlenecks(), (image(64, 56),))),
    "in-place sums": Family(
        lambda: (bottlenecks(), (image(64, 56),)),
        # Only oneDNN's primitives sum in place.
        {"disable": ["tiled-products", "in-place-buffers"]},
        {"disable": ["tiled-products"]},
    ),
    "batch norm folding": on_by_default(
        "fx-fold-batch-norm", lambda: (stack(nn.Conv2d(32, 192, 1), nn.BatchNorm2d(192), nn.ReLU6()), (image(32, 56),))
    ),
    "spelled-out activations": on_by_default(
        "fx-recognize", lambda: (Net(spelled_gelu, *linears((256, 1024))), (torch.randn(128, 256),))
    ),
    "packed weights": on_by_default(
        "fx-hoist", lambda: (stack(*linears(*[(1024, 1024)] * 3)), (torch.randn(16, 1024),))
    ),
    "packed LSTM": on_by_default(
        "fx-hoist", lambda: (Net(lambda m, x: m[0](x)[0], nn.LSTM(256, 256, 2)), (torch.randn(32, 1, 256),))
    ),
    "wide products": on_by_default("wide-linear", _heads),
    "batched products": off_by_default("batched-linears", lambda: towers([64] * 8, 8, 64)),
    "products side by side": on_by_default("onednn-side-by-side", lambda: towers(list(range(40, 168, 16)), 8, 64)),
    "attention written by hand": on_by_default("fx-recognize-attention", _heads),
    "attention on primitives": Family(
        _sdpa, {"disable": ["tiled-attention", "fx-split-attention"]}, {"disable": ["tiled-attention"]}
    ),
    "tiled attention": on_by_default("tiled-attention", _sdpa),
    "tiled products": on_by_default(
        "tiled-products", lambda: (stack(*linears(*[(1024, 1024)] * 16)), (torch.randn(24, 1024),))
    ),
    "producers write into a concat": on_by_default("in-place-buffers", lambda: towers([32, 48], 512, 512)),
    "view and no-op removal": on_by_default(
        "fx-canonicalize", lambda: (Net(lambda _, x, y: torch.cat((x * 1).split(64, 1), 1).t().t() + y), _rows())
    ),
    "cache updates in place": on_by_default("fx-update-in-place", lambda: (Cache(), (torch.randn(512),)), True),
    "pointwise kernels": Family(
        lambda: (Net(lambda _, x, y: (x * y + 1).sigmoid() * x.tanh() - y), _rows()), {"generated_kernels": False}, {}
    ),
    "row kernels": Family(lambda: (Net(rms_norm), _rows()), {"generated_kernels": False}, {}),
    "Winograd": on_by_default(
        "winograd", lambda: (stack(nn.Conv2d(96, 96, 3, padding=1), nn.ReLU()), (image(96, 40),))
    ),
    "fused depthwise convs": on_by_default("fused-depthwise", lambda: (inverted_bottleneck(20, 120), (image(20, 64),))),
    "1x1 convs as linears": off_by_default("pointwise-convs", lambda: (bottlenecks(), (image(64, 28),))),
    "patch convs as linears": off_by_default(
        "patch-convs", lambda: (nn.Conv2d(3, 768, 16, 16), (torch.randn(1, 3, 224, 224),))
    ),
    "padded channels": off_by_default(
        "pad-channels", lambda: (stack(nn.Conv2d(29, 61, 3), nn.ReLU(), nn.Conv2d(61, 29, 3)), (image(29, 28),))
    ),
}


def measure(name: str, family: Family) -> list[str]:
    torch.manual_seed(0)
    model, inputs = family.build()
    program = torch.export.export(model.eval(), inputs)
    program = program.run_decompositions() if family.decomposed else program
    off, on = (fxdnn.compile(program, inputs, **options) for options in (family.off, family.on))
    if max(relative_error(side(*inputs), model(*inputs)) for side in (off, on)) > 1e-4:
        raise SystemExit(f"{name}: the result differs from eager's")
    if str(off.graph_for(*inputs)) == str(on.graph_for(*inputs)):
        raise SystemExit(f"{name}: the option changes nothing in this model")
    times = interleaved({"off": partial(off, *inputs), "on": partial(on, *inputs)}, turn=0.02)
    default = "off" if "enable" in family.on else "on"
    return [name, default, str(times["off"]), str(times["on"]), f"{times['off'].median / times['on'].median:.2f}"]


if __name__ == "__main__":
    print(machine())
    with torch.no_grad():
        table = [measure(name, FAMILIES[name]) for name in sys.argv[1:] or FAMILIES]
    print_table(["family", "default", "off", "on", "speed-up"], table)
