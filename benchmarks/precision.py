"""The option `precision` on pretrained encoders, against float32 and the peers' int8, with each one's error.

python benchmarks/precision.py [--models bert minilm distilbert] [--isa default AVX2] [--no-peers]

The input is the start of `prose.txt`, and an error is that of the last hidden state, relative to eager's in float32.
ONNX Runtime gets `quantize_dynamic`. OpenVINO gets both of NNCF's ways: static int8, calibrated on the rest of the
text, and int8 weights with activations that it rounds on each call. Each instruction set runs in a process of its own,
and the peers run only where none is limited.
"""

import argparse
import logging
import multiprocessing
import os
import statistics
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import contenders
import torch
import transformers
from timing import interleaved, machine, print_table, record, relative_error
from zoo import FirstOutput

from fxdnn.runtime.jit.compiler import host_isa
from fxdnn.runtime.onednn.primitives import has_bf16

MODELS = {
    "bert": ("google-bert/bert-base-uncased", 128),
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", 64),
    "distilbert": ("distilbert/distilbert-base-uncased", 256),
}
FLOAT, INT8, BF16, ONNX_RUNTIME = "fxdnn float32", "fxdnn int8", "fxdnn bf16", "ONNX Runtime int8"
OPENVINO = ("OpenVINO static int8", "OpenVINO dynamic int8")
OVER_PEERS, OVER_FLOAT_WITHOUT_VNNI, MAX_ERROR_RATIO = 1.2, 1.3, 0.7


def int8_peers(model: torch.nn.Module, x: torch.Tensor, others: list[torch.Tensor]) -> dict[str, contenders.Call]:
    openvino, file = contenders.import_openvino(), contenders.onnx_file(model, x)
    import nncf
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    nncf.set_log_level(logging.ERROR)
    # The exporter's shapes of weights contradict those that the quantizer infers.
    plain, rounded = onnx.load(file), file.with_name("int8.onnx")
    del plain.graph.value_info[:]
    quantize_dynamic(plain, rounded, op_types_to_quantize=["MatMul", "Gemm"])
    samples, core = nncf.Dataset([tokens.numpy() for tokens in others]), openvino.Core()
    static = nncf.quantize(
        core.read_model(file), samples, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(others)
    )
    dynamic = nncf.compress_weights(core.read_model(file), mode=nncf.CompressWeightsMode.INT8_ASYM)
    return {
        ONNX_RUNTIME: contenders.onnxruntime_session(rounded, x),
        OPENVINO[0]: contenders.openvino_request(static, x),
        OPENVINO[1]: contenders.openvino_request(dynamic, x),
    }


def measure(name: str, with_peers: bool) -> dict[str, Any]:
    repository, length = MODELS[name]
    model = FirstOutput(transformers.AutoModel.from_pretrained(repository)).eval()
    text = Path(__file__).with_name("prose.txt").read_text()
    tokens = transformers.AutoTokenizer.from_pretrained(repository)(text, return_tensors="pt").input_ids
    # Each piece begins and ends as the whole text does.
    pieces = [piece for piece in tokens[:, 1:-1].split(length - 2, 1) if piece.shape[1] == length - 2]
    x, *others = (torch.cat([tokens[:, :1], piece, tokens[:, -1:]], 1) for piece in pieces)
    precisions = {FLOAT: None, INT8: "int8"} | ({BF16: "bf16"} if has_bf16() else {})
    calls = {label: contenders.fxdnn_compile(model, x, precision=given) for label, given in precisions.items()}
    calls |= int8_peers(model, x, others) if with_peers else {}
    expected = model(x)
    errors = {label: relative_error(call(), expected) for label, call in calls.items()}
    return {"model": name, "times": interleaved(calls), "errors": errors}


def measure_all(names: list[str], with_peers: bool) -> dict[str, Any]:
    with torch.no_grad():
        rows = [measure(name, with_peers) for name in names]
    return {"isa": host_isa().name, "vnni": "i8" in host_isa().dot_products, "rows": rows}


def report(run: dict[str, Any]) -> list[list[object]]:
    """Prints the run's times and errors, and returns its lines of the table of targets."""
    rows, labels = run["rows"], list(run["rows"][0]["times"])
    cells = [[row["model"], *(f"{row['times'][k]}, {row['errors'][k]:.3f}" for k in labels)] for row in rows]
    print_table([f"{run['isa']}: time, error", *labels], cells)

    def speed_over(*others: str) -> float:
        times = [row["times"] for row in rows]
        return statistics.geometric_mean(min(t[k].median for k in others) / t[INT8].median for t in times)

    def line(what: str, figure: float, target: float | None, *, at_most: bool = False) -> list[object]:
        met = target is not None and (figure <= target if at_most else figure >= target)
        return [run["isa"], what, f"{figure:.2f}x", *((f"{target}x", "yes" if met else "no") if target else ("", ""))]

    lines = [line("speed over float32", speed_over(FLOAT), None if run["vnni"] else OVER_FLOAT_WITHOUT_VNNI)]
    if ONNX_RUNTIME in labels:
        over_peers, worst = speed_over(ONNX_RUNTIME, *OPENVINO), max(error_ratios(run))
        lines.append(line("speed over the fastest peer's int8", over_peers, OVER_PEERS if run["vnni"] else None))
        lines.append(line("largest error over ONNX Runtime's", worst, MAX_ERROR_RATIO, at_most=True))
    return lines


def error_ratios(run: dict[str, Any]) -> list[float]:
    return [row["errors"][INT8] / row["errors"][ONNX_RUNTIME] for row in run["rows"] if ONNX_RUNTIME in row["errors"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--isa", nargs="+", help="values of ONEDNN_MAX_CPU_ISA; by default AVX2 too, if there is VNNI")
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    runs = []
    for isa in arguments.isa or (["default", "AVX2"] if "i8" in host_isa().dot_products else ["default"]):
        if isa != "default":
            os.environ["ONEDNN_MAX_CPU_ISA"] = isa
        with_peers = not arguments.no_peers and "ONEDNN_MAX_CPU_ISA" not in os.environ
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            runs.append(pool.submit(measure_all, arguments.models, with_peers).result())
    print(machine())
    print_table(["ISA", "int8", "figure", "target", "met"], [line for run in runs for line in report(run)])
    if not any(run["vnni"] for run in runs):
        print("\nThe row that needs VNNI was not run.")
    record("precision", {"runs": runs})
    if not all(ratio <= MAX_ERROR_RATIO for run in runs for ratio in error_ratios(run)):
        raise SystemExit(f"an error is over {MAX_ERROR_RATIO} times ONNX Runtime's")


if __name__ == "__main__":
    main()
