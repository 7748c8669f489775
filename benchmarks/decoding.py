"""Greedy `generate()` in float32: tokens a second, the time to compile, and encoder-decoders against eager.

python benchmarks/decoding.py [rate] [compiling] [encoder-decoders] [--model NAME] [--layers N]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
import transformers
from bandwidth import read_rate
from timing import interleaved, machine, print_table, record

transformers.logging.disable_progress_bar()
transformers.logging.set_verbosity_error()

MODELS = {"SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct", "GPT-2": "openai-community/gpt2"}
PROMPT = "The lighthouse keeper climbed the stairs for the last time, and on the way up he thought about"
TOKENS = 80
ANSWER = 64
"""The tokens that an encoder-decoder gives."""


def load(name: str, layers: int | None = None) -> tuple[Any, torch.Tensor]:
    """A model in float32, perhaps only its first layers, and the prompt's tokens."""
    depth = {"num_hidden_layers": layers} if layers else {}
    model = transformers.AutoModelForCausalLM.from_pretrained(MODELS[name], dtype=torch.float32, **depth)
    return model.eval(), transformers.AutoTokenizer.from_pretrained(MODELS[name])(PROMPT, return_tensors="pt").input_ids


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


def measure(
    model: Any,
    prompt: torch.Tensor,
    variants: Mapping[str, Mapping[str, Any]],
    rounds: int = 5,
    each_round: Callable[[], object] = lambda: None,
) -> dict[str, Decoding]:
    """Decodes with each variant of fxdnn's options, in turns. The rates are medians."""
    import fxdnn

    twins = {name: fxdnn.compile(model, **options) for name, options in variants.items()}
    tokens = {name: generate(twin, prompt).tokens for name, twin in twins.items()}
    rates: dict[str, list[float]] = {name: [] for name in twins}
    for _ in range(rounds):
        each_round()
        for name, twin in twins.items():
            rates[name].append(generate(twin, prompt).rate)
    return {name: Decoding(tokens[name], statistics.median(rates[name])) for name in twins}


def streamed_bytes(model: Any) -> int:
    """The weights that each token reads in full: all but the tables that are only looked up."""
    tables = {module.weight for module in model.modules() if isinstance(module, torch.nn.Embedding)}
    tables.discard(model.get_output_embeddings().weight)
    return sum(weight.nbytes for weight in model.parameters() if weight not in tables)


def require_same(name: str, ours: list[Any], eagers: list[Any]) -> None:
    if ours != eagers:
        raise SystemExit(f"{name}: the tokens are {ours}, but eager's are {eagers}")


def rate(names: list[str], layers: int | None) -> dict[str, Any]:
    results = {name: _rate(name, layers) for name in names}
    cells = ("{eager:.1f}", "{fxdnn:.1f}", "{gigabytes:.1f} GB/s", "{share:.0%}")
    print_table(
        ["model", "eager, tokens/s", "fxdnn, tokens/s", "memory reads", "share of that (target 80%)"],
        [[name, *(cell.format(**row) for cell in cells)] for name, row in results.items()],
    )
    return results


def _rate(name: str, layers: int | None) -> dict[str, float]:
    model, prompt = load(name, layers)
    size, reads = streamed_bytes(model), []
    ours = measure(model, prompt, {"fxdnn": {}}, each_round=lambda: reads.append(read_rate(size)))["fxdnn"]
    eager, read = generate(model, prompt), statistics.median(reads)
    require_same(name, ours.tokens, eager.tokens)
    return {"eager": eager.rate, "fxdnn": ours.rate, "gigabytes": read / 1e9, "share": ours.rate * size / read}


def start_up(way: str, name: str, layers: int | None) -> dict[str, float]:
    """In a process of its own: the seconds from before fxdnn's import until the first token, and until the third."""
    model, prompt = load(name, layers)
    start = time.perf_counter()
    if way == "torch.compile":
        model.forward = torch.compile(model.forward, backend="fxdnn")
    else:
        import fxdnn

        model = fxdnn.compile(model)
    stamps = generate(model, prompt, 3).stamps
    return {"first": stamps[1] - start, "all": stamps[3] - start}


def compiling(names: list[str], layers: int | None) -> dict[str, Any]:
    def started(way: str, name: str, cache: str) -> dict[str, float]:
        command = [
            sys.executable,
            __file__,
            "--start-up",
            way,
            "--model",
            name,
            *["--layers", str(layers)] * bool(layers),
        ]
        return json.loads(subprocess.check_output(command, env=os.environ | {"FXDNN_CACHE_DIR": cache}))

    results, rows = {}, []
    for name in names:
        with tempfile.TemporaryDirectory() as theirs, tempfile.TemporaryDirectory() as ours:
            times = results[name] = {
                "torch.compile of forward": started("torch.compile", name, theirs),
                "fxdnn.compile (target 33%)": started("fxdnn.compile", name, ours),
                "in a second process (target 10%)": started("fxdnn.compile", name, ours),
            }
        whole = times["torch.compile of forward"]["all"]
        for way, row in times.items():
            rows.append([name, way, f"{row['first']:.1f} s", f"{row['all']:.1f} s", f"{row['first'] / whole:.0%}"])
    print_table(["model", "way", "first token", "all compiling", "first token, over torch.compile's all"], rows)
    return results


def whisper() -> tuple[Any, dict[str, Any]]:
    """On 30 s of noise. The time depends only on the number of tokens."""
    name = "openai/whisper-tiny"
    sound = torch.randn(30 * 16_000, generator=torch.Generator().manual_seed(0)).mul(0.05).numpy()
    features = transformers.AutoFeatureExtractor.from_pretrained(name)(sound, sampling_rate=16_000, return_tensors="pt")
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name, dtype=torch.float32)
    return model, {**features, "language": "en", "task": "transcribe"}


def flan_t5() -> tuple[Any, dict[str, Any]]:
    name, text = "google/flan-t5-small", "Summarize: " + (Path(__file__).parent / "prose.txt").read_text()
    tokens = transformers.AutoTokenizer.from_pretrained(name)(
        text, truncation=True, max_length=128, return_tensors="pt"
    )
    return transformers.AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32), dict(tokens)


def encoder_decoders(names: list[str], layers: int | None) -> dict[str, Any]:
    import fxdnn

    results = {}
    for name, make in ("Whisper-tiny, 30 s of sound", whisper), ("flan-t5-small, 128 tokens", flan_t5):
        model, inputs = make()
        settings = {**inputs, "min_new_tokens": ANSWER, "max_new_tokens": ANSWER}
        calls = {"eager": model.generate, "fxdnn": fxdnn.compile(model.eval()).generate}  # type: ignore[attr-defined]
        calls = {way: partial(call, **settings) for way, call in calls.items()}
        require_same(name, calls["fxdnn"]().tolist(), calls["eager"]().tolist())
        results[name] = interleaved(calls, rounds=5)
    print_table(
        [f"model, for {ANSWER} tokens", "eager", "fxdnn", "eager over fxdnn (target 2.5)"],
        [[name, *row.values(), f"{row['eager'].median / row['fxdnn'].median:.2f}"] for name, row in results.items()],
    )
    return results


PARTS = {"rate": rate, "compiling": compiling, "encoder-decoders": encoder_decoders}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--model", choices=MODELS, help="only this decoder, and records nothing")
    parser.add_argument("--layers", type=int, help="keeps only so many of a decoder's layers, and records nothing")
    parser.add_argument("--start-up", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"unknown part {unknown.pop()}")
    if arguments.start_up:
        print(json.dumps(start_up(arguments.start_up, arguments.model, arguments.layers)))
        sys.exit()
    print(machine())
    models = [arguments.model] if arguments.model else list(MODELS)
    figures = {part: PARTS[part](models, arguments.layers) for part in arguments.parts or PARTS}
    if not (arguments.parts or arguments.model or arguments.layers):
        record("decoding", figures)
