"""Static and dynamic int8 from torchao's PT2E flow, against fxdnn's own float32 on the same model.

python benchmarks/int8.py [--isa default AVX2] [--models resnet50 linears]

The errors are relative to the float model in eager. Each instruction set runs in a process of its own.
"""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import torch
from timing import interleaved, machine, print_table, record, relative_error
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.quantization.pt2e.quantizer import x86_inductor_quantizer as x86
from zoo import load

import fxdnn
from fxdnn.runtime.onednn.primitives import has_vnni

MAX_ERROR_RATIO = 1.3
TARGETS = {("static", True): 1.8, ("dynamic", True): 1.5, ("static", False): 0.8}
"""The speed over float32, by the kind of quantization and whether there is VNNI."""
MODES = {"resnet50": ["static"], "linears": ["static", "dynamic"]}
CALIBRATION_INPUTS, TEST_INPUTS = 2, 4


def linears() -> tuple[nn.Module, torch.Tensor]:
    torch.manual_seed(0)
    layers = [nn.Linear(1024, 1024) for _ in range(8)]
    for layer in layers:
        nn.init.kaiming_normal_(layer.weight)  # Activations then keep their size.
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU())))[:-1].eval(), torch.randn(128, 1024)


def quantized(exported: torch.export.ExportedProgram, x: torch.Tensor, mode: str) -> nn.Module:
    config = x86.get_default_x86_inductor_quantization_config(is_dynamic=mode == "dynamic")
    observed = prepare_pt2e(exported.module(), x86.X86InductorQuantizer().set_global(config))
    for _ in range(CALIBRATION_INPUTS):
        observed(torch.randn_like(x))
    return convert_pt2e(observed)


def measure(name: str) -> list[dict[str, Any]]:
    model, x = linears() if name == "linears" else load(name)
    inputs = [torch.randn_like(x) for _ in range(TEST_INPUTS)]
    expected = torch.stack([model(given) for given in inputs])
    in_float, rows = fxdnn.compile(model, (x,)), []

    def error(call: Any) -> float:
        return relative_error(torch.stack([call(given) for given in inputs]), expected)

    for mode in (mode for mode in MODES[name] if (mode, has_vnni()) in TARGETS):
        eager = quantized(torch.export.export(model, (x,)), x, mode)
        compiled = fxdnn.compile(eager, (x,))
        errors = {"error": error(compiled), "eager_error": error(eager)}
        times = interleaved({"f32": lambda: in_float(x), "int8": lambda run=compiled: run(x)})
        rows.append({"model": name, "mode": mode, "vnni": has_vnni(), **errors, **times})
    return rows


def measure_all(names: list[str]) -> list[dict[str, Any]]:
    with torch.no_grad():
        return [row for name in names for row in measure(name)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--isa", nargs="+", help="values of ONEDNN_MAX_CPU_ISA; by default AVX2 too, if there is VNNI")
    arguments = parser.parse_args()
    results = []
    for isa in arguments.isa or (["default", "AVX2"] if has_vnni() else ["default"]):
        if isa != "default":
            os.environ["ONEDNN_MAX_CPU_ISA"] = isa
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results += [row | {"isa": isa} for row in pool.submit(measure_all, arguments.models).result()]
    table = []
    for row in results:
        speed, ratio = row["f32"].median / row["int8"].median, row["error"] / row["eager_error"]
        target = TARGETS[row["mode"], row["vnni"]]
        cells = [row["model"], row["mode"], row["isa"], "yes" if row["vnni"] else "no", row["f32"], row["int8"]]
        cells += [f"{speed:.2f}x", f"{target}x", f"{row['error']:.4f}", f"{row['eager_error']:.4f}", f"{ratio:.2f}x"]
        table.append([*cells, "yes" if speed >= target and ratio <= MAX_ERROR_RATIO else "no"])
    print(machine())
    header = ["model", "int8", "ISA", "VNNI", "float32", "int8", "speed", "target", "error", "eager's", "ratio", "met"]
    print_table(header, table)
    if not any(row["vnni"] for row in results):
        print("\nThe rows that need VNNI were not run.")
    record("int8", {"rows": results})
    if any(row["error"] > MAX_ERROR_RATIO * row["eager_error"] for row in results):
        raise SystemExit(f"an error is over {MAX_ERROR_RATIO} times that of the quantized model in eager")


if __name__ == "__main__":
    main()
