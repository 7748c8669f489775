"""Greedy `generate()` under `torch.compile`: tokens a second, against eager and the rate at which memory is read.

python benchmarks/decoding.py [MODEL ...] [--layers N]
"""

import argparse
import copy
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import torch
import transformers
from bandwidth import read_rate
from timing import machine, print_table, record

transformers.logging.disable_progress_bar()

MODELS = {"SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct", "GPT-2": "openai-community/gpt2"}
PROMPT = "The lighthouse keeper climbed the stairs for the last time, and on the way up he thought about"
TOKENS = 80
"""More than a program keeps plans for, so that no length is a known one."""


def load(name: str, layers: int | None = None) -> tuple[Any, torch.Tensor]:
    """A model in float32, perhaps only its first layers, and the prompt's tokens."""
    depth = {"num_hidden_layers": layers} if layers else {}
    model = transformers.AutoModelForCausalLM.from_pretrained(MODELS[name], dtype=torch.float32, **depth)
    return model.eval(), transformers.AutoTokenizer.from_pretrained(MODELS[name])(PROMPT, return_tensors="pt").input_ids


def compiled(model: Any, **options: Any) -> Any:
    """A twin of the model, on the same weights, whose `forward` fxdnn compiles with these options."""
    twin = copy.copy(model)
    twin.forward = torch.compile(twin.forward, backend="fxdnn", options=options)
    return twin


@dataclass
class Run:
    """One call of `generate`, whose streamer it is."""

    tokens: list[int] = field(default_factory=list)
    stamps: list[float] = field(default_factory=list)
    """When the prompt, and then each token, came."""

    def put(self, _: torch.Tensor) -> None:
        self.stamps.append(time.perf_counter())

    def end(self) -> None:
        pass

    @property
    def rate(self) -> float:
        """Tokens a second after the first, with all that `generate` itself does."""
        return 1 / statistics.mean(b - a for a, b in pairwise(self.stamps[1:]))


def generate(model: Any, prompt: torch.Tensor, tokens: int = TOKENS) -> Run:
    run = Run()
    fixed = {"max_new_tokens": tokens, "do_sample": False, "eos_token_id": None, "pad_token_id": 0}
    output = model.generate(prompt, attention_mask=torch.ones_like(prompt), streamer=run, **fixed)
    run.tokens = output[0, prompt.shape[1] :].tolist()
    return run


@dataclass
class Decoding:
    tokens: list[int]
    rate: float
    """Tokens a second: the median of the rounds."""
    first_token: float
    """Seconds until the first token of the first call."""
    compiling: float
    """Seconds until its third, after which nothing is compiled."""


def measure(
    model: Any,
    prompt: torch.Tensor,
    variants: Mapping[str, Mapping[str, Any]],
    rounds: int = 5,
    each_round: Callable[[], object] = lambda: None,
) -> dict[str, Decoding]:
    """Decodes with each variant of fxdnn's options, in turns."""
    # Dynamo counts the graphs of all variants against one limit.
    with torch._dynamo.config.patch(recompile_limit=8 * len(variants)):
        twins = {name: compiled(model, **options) for name, options in variants.items()}
        first = {name: generate(twin, prompt, 4).stamps for name, twin in twins.items()}
        for twin in twins.values():
            generate(twin, prompt, 4)
        runs: dict[str, list[Run]] = {name: [] for name in twins}
        with torch.compiler.set_stance("fail_on_recompile"):
            for _ in range(rounds):
                each_round()
                for name, twin in twins.items():
                    runs[name].append(generate(twin, prompt))
    return {
        name: Decoding(
            runs[name][-1].tokens,
            statistics.median(run.rate for run in runs[name]),
            first[name][1] - first[name][0],
            first[name][3] - first[name][0],
        )
        for name in twins
    }


def streamed_bytes(model: Any) -> int:
    """The weights that each token reads in full: all but the tables that are only looked up."""
    tables = {module.weight for module in model.modules() if isinstance(module, torch.nn.Embedding)}
    tables.discard(model.get_output_embeddings().weight)
    return sum(weight.nbytes for weight in model.parameters() if weight not in tables)


def compare(name: str, layers: int | None) -> dict[str, float]:
    torch.compiler.reset()
    model, prompt = load(name, layers)
    size, reads = streamed_bytes(model), []
    ours = measure(model, prompt, {"fxdnn": {}}, each_round=lambda: reads.append(read_rate(size)))["fxdnn"]
    eager = generate(model, prompt)
    if ours.tokens != eager.tokens:
        raise SystemExit(f"{name}: the tokens are {ours.tokens}, but eager's are {eager.tokens}")
    read = statistics.median(reads)
    times = {"first_token": ours.first_token, "compiling": ours.compiling}
    return {"eager": eager.rate, "fxdnn": ours.rate, "read": read, "share": ours.rate * size / read, **times}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"of {', '.join(MODELS)}; by default all")
    parser.add_argument("--layers", type=int, help="keeps only so many layers, and records nothing")
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - MODELS.keys():
        parser.error(f"unknown model {unknown.pop()}")
    print(machine())
    results = {name: compare(name, arguments.layers) for name in arguments.models or MODELS}
    columns = {
        "eager, tokens/s": "{eager:.1f}",
        "fxdnn, tokens/s": "{fxdnn:.1f}",
        "memory reads": "{gigabytes:.1f} GB/s",
        "share of that (target 55%)": "{share:.0%}",
        "first token": "{first_token:.0f} s",
        "all compiling": "{compiling:.0f} s",
    }
    rows = [
        [name, *(cell.format(**row, gigabytes=row["read"] / 1e9) for cell in columns.values())]
        for name, row in results.items()
    ]
    print_table(["model", *columns], rows)
    if not arguments.layers:
        record("decoding", results)
