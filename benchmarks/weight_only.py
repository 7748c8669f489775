"""Narrow weights: BERT on 2 tokens, and SmolLM2's tokens a second and perplexity, each against float32.

python benchmarks/weight_only.py [bert] [decoding] [perplexity] [--layers N]

The text for the perplexity, `prose.txt`, is a fictional essay that a language model wrote for this purpose.
"""

import argparse
import copy
from pathlib import Path
from typing import Any

import decoding
import torch
import transformers
import zoo
from timing import interleaved, machine, print_table, record, relative_error
from torchao.quantization import Int8WeightOnlyConfig, quantize_

import fxdnn

VARIANTS: dict[str, dict[str, Any]] = {"float32": {}, "int8": {"weights": "int8"}, "int4": {"weights": "int4"}}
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


def tokens_a_second(layers: int | None) -> dict[str, Any]:
    model, prompt = decoding.load("SmolLM2", layers)
    results = decoding.measure(model, prompt, VARIANTS)
    if results["float32"].tokens != decoding.generate(model, prompt).tokens:
        raise SystemExit("SmolLM2 in float32 does not give eager's tokens")
    rates, targets = {name: result.rate for name, result in results.items()}, {"int8": "2", "int4": "2.5"}
    print_table(
        ["SmolLM2", "tokens/s", "over float32", "target"],
        [
            [name, f"{rate:.1f}", f"{rate / rates['float32']:.2f}", targets.get(name, "")]
            for name, rate in rates.items()
        ],
    )
    return rates


def perplexity(layers: int | None) -> dict[str, Any]:
    model, _ = decoding.load("SmolLM2", layers)
    model.config.use_cache = False
    tokenizer = transformers.AutoTokenizer.from_pretrained(decoding.MODELS["SmolLM2"])
    tokens = tokenizer(Path(__file__).with_name("prose.txt").read_text(), return_tensors="pt").input_ids
    logits = zoo.FirstOutput(model).eval()
    program = torch.export.export(logits, (tokens,))

    def of(run: Any) -> float:
        return torch.nn.functional.cross_entropy(run(tokens)[0, :-1], tokens[0, 1:]).exp().item()

    results = {"eager": of(logits)} | {name: of(fxdnn.compile(program, weights=name)) for name in ("int8", "int4")}
    targets = {"int8": "2%", "int4": "25%"}
    print_table(
        [f"SmolLM2 on {tokens.numel()} tokens", "perplexity", "over eager's in float32", "target"],
        [[name, f"{p:.2f}", f"{p / results['eager'] - 1:+.1%}", targets.get(name, "")] for name, p in results.items()],
    )
    return results


PARTS = {"bert": bert, "decoding": tokens_a_second, "perplexity": perplexity}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--layers", type=int, help="keeps only so many layers, and records nothing")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"unknown part {unknown.pop()}")
    print(machine())
    for part in arguments.parts or PARTS:
        with torch.no_grad():
            figures = PARTS[part](arguments.layers)
        if not arguments.layers:
            record(f"weight_only_{part}", figures)
