"""Whole models in bf16 or f16: fxdnn against eager and its peers, interleaved, each checked against float32.

python benchmarks/half.py [MODEL ...] [--dtype f16] [--against inductor,openvino]
"""

import argparse
import copy
from dataclasses import asdict
from typing import Any

import torch
from contenders import CONTENDERS, openvino
from timing import Timing, interleaved, machine, print_table, record, relative_error
from zoo import ZOO, load

DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16}
MAX_ERROR_OVER_EAGER = 2


def measure(name: str, dtype: str, contenders: list[str], rounds: int) -> dict[str, dict[str, Any]]:
    wide, x = load(name)
    model, narrow_x = copy.deepcopy(wide).to(DTYPES[dtype]), x.to(DTYPES[dtype]) if x.is_floating_point() else x
    # OpenVINO narrows a float32 model by itself.
    calls = {c: openvino(wide, x, dtype) if c == "openvino" else CONTENDERS[c](model, narrow_x) for c in contenders}
    expected = wide(x)
    errors = {contender: relative_error(call(), expected) for contender, call in calls.items()}
    if not errors["fxdnn"] <= MAX_ERROR_OVER_EAGER * errors["eager"]:
        raise SystemExit(f"fxdnn is off by {errors['fxdnn']:.1e} on {name}, and eager by {errors['eager']:.1e}")
    return {c: {"error": errors[c], **asdict(timing)} for c, timing in interleaved(calls, rounds).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=["resnet50", "bert", "minilm"], help=f"any of {', '.join(ZOO)}")
    parser.add_argument("--dtype", choices=DTYPES, default="bf16")
    parser.add_argument("--against", help="besides eager; default: inductor,openvino for bf16 on a CPU that has it")
    parser.add_argument("--rounds", type=int, default=11)
    args = parser.parse_args()
    if args.against is None:
        # The second test heeds ONEDNN_MAX_CPU_ISA.
        has_bf16 = torch.cpu.get_capabilities().get("avx512_bf16") and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        args.against = "inductor,openvino" if args.dtype == "bf16" and has_bf16 else ""
    contenders = list(dict.fromkeys(["eager", "fxdnn", *filter(None, args.against.split(","))]))
    for unknown in (set(args.models) - ZOO.keys()) | (set(contenders) - CONTENDERS.keys()):
        parser.error(f"unknown model or contender '{unknown}'")
    with torch.no_grad():
        results = {name: measure(name, args.dtype, contenders, args.rounds) for name in args.models}
    record(args.dtype, {"models": results})

    def speed(row: dict[str, Any], contender: str) -> str:
        timing = Timing(row[contender]["median"], row[contender]["spread"])
        return timing.over(row["fxdnn"]["median"])

    print(f"{machine()}, {args.dtype}\n\nOne call, and in brackets its time over fxdnn's:")
    print_table(["model", *contenders], [[name, *(speed(row, c) for c in contenders)] for name, row in results.items()])
    print("\nRelative error against eager in float32:")
    errors = [[name, *(f"{row[c]['error']:.1e}" for c in contenders)] for name, row in results.items()]
    print_table(["model", *contenders], errors)


if __name__ == "__main__":
    main()
