"""Narrow weights on few rows: BERT on 2 tokens, with torchao's int8 and in f16.

python benchmarks/weight_only.py [--layers N]
"""

import argparse
import copy
from typing import Any

import torch
import zoo
from timing import interleaved, machine, print_table, record, relative_error
from torchao.quantization import Int8WeightOnlyConfig, quantize_

import fxdnn

TOLERANCE = 1e-4
MAX_ERROR_OVER_EAGER = 2


def bert(layers: int | None) -> dict[str, Any]:
    wide, tokens = zoo.load("bert")
    wide.model.encoder.layer, x = wide.model.encoder.layer[:layers], tokens[:, :2].contiguous()
    quantized, half = copy.deepcopy(wide), copy.deepcopy(wide).half()
    quantize_(quantized, Int8WeightOnlyConfig())
    models = {"float32": wide, "int8": quantized, "f16": half}
    runs = {name: fxdnn.compile(model, (x,)) for name, model in models.items()} | {"eager f16": half}
    errors = {name: relative_error(run(x), models.get(name, wide)(x)) for name, run in runs.items()}
    errors["f16"] = relative_error(runs["f16"](x), wide(x))
    limits = {"float32": TOLERANCE, "int8": TOLERANCE, "f16": MAX_ERROR_OVER_EAGER * errors["eager f16"]}
    for name, limit in limits.items():
        if not errors[name] <= limit:
            raise SystemExit(f"BERT in {name} is off by {errors[name]:.1e}, and may be by {limit:.1e}")
    times = interleaved({name: lambda run=run: run(x) for name, run in runs.items()})
    rows = [("torchao's int8", "int8", "float32", "1.5"), ("f16", "f16", "eager f16", "1")]
    print_table(
        ["BERT on 2 tokens", "fxdnn", "against", "its time", "ratio", "target"],
        [
            [label, times[ours], theirs, times[theirs], f"{times[theirs].median / times[ours].median:.2f}", target]
            for label, ours, theirs, target in rows
        ],
    )
    return {"times": times, "errors": errors}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--layers", type=int, help="keeps only so many layers, and records nothing")
    arguments = parser.parse_args()
    print(machine())
    with torch.no_grad():
        figures = bert(arguments.layers)
    if not arguments.layers:
        record("weight_only_bert", figures)
