"""`fxdnn.compile(model).generate` against llama.cpp on SmolLM2: tokens a second, perplexity and the weights' size.

python benchmarks/generation.py [speed] [perplexity] [--short]

`make llama-cpp` builds the peer. It gets the fastest of its settings for each case, and only its native decoding is
timed, without choosing a token. fxdnn's time is a whole call of greedy `generate()`.

A language model wrote both texts for this purpose. The rounding was tuned on `prose.txt`, a fictional essay, and
`manual.txt` is the check.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import decoding
import llama_peer
import torch
import transformers
from bandwidth import read_rate
from llama_peer import Settings
from timing import machine, print_table, record

import fxdnn
from fxdnn.dialects.functions import is_prepare_call

PEERS = {"int8": "Q8_0", "int4": "Q4_K_M"}
"""For each value of the option `weights`, llama.cpp's format."""
OVER_PEER, SHARE_OF_READING, MOST_LOSS = 1.1, 0.8, {"int8": 0.01, "int4": 0.08}
TEXTS = ("prose.txt", "manual.txt")
STEPS = 64
GREEDY = {"do_sample": False, "eos_token_id": None, "pad_token_id": 0}
CACHES = (Settings(True), Settings(False), Settings(False, "F32"), Settings(True, "Q8_0"))
BATCHES = (64, 128, 256)
"""Tried beside the whole prompt."""

Rate = Callable[[], float]


class Case(NamedTuple):
    prompt: int
    steps: int = 0
    """If there are any, they are timed, and else the prompt is."""

    def __str__(self) -> str:
        return f"after {self.prompt:,} tokens" if self.steps else f"prompt of {self.prompt}"


def compiled(model: Any, weights: str) -> Any:
    return fxdnn.compile(model, weights=weights, precision="int8")


def tokens_of(name: str, text: str) -> torch.Tensor:
    tokenizer = transformers.AutoTokenizer.from_pretrained(decoding.MODELS[name])
    return tokenizer(Path(__file__).with_name(text).read_text(), return_tensors="pt").input_ids


def our_rate(model: Any, case: Case, tokens: torch.Tensor) -> Rate:
    """Steps go on from a cache of the prompt, as the peer's do."""
    cache = transformers.DynamicCache() if case.steps else None

    def seconds(known: int, new: int) -> float:
        ids, start = tokens[:, :known], time.perf_counter()
        model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=new, cache=cache, **GREEDY)
        return time.perf_counter() - start

    def steps() -> float:
        cache.crop(case.prompt - cache.get_seq_length())
        return case.steps / seconds(case.prompt + 1, case.steps)

    seconds(case.prompt, 2)
    return steps if case.steps else lambda: case.prompt / seconds(case.prompt, 1)


def peer_rate(model: llama_peer.Model, settings: Settings, case: Case, tokens: list[int]) -> Rate:
    context, prompt = llama_peer.Context(model, settings, sum(case)), [tokens[: case.prompt]]
    if not case.steps:
        return partial(context.rate, 0, prompt)
    context.rate(0, prompt)
    return partial(context.rate, case.prompt, [[token] for token in tokens[case.prompt : sum(case)]])


def fastest_settings(
    model: llama_peer.Model, case: Case, tokens: list[int], caches: Sequence[Settings]
) -> dict[str, Rate]:
    """The best two in a trial, so that noise does not cost the peer its best."""
    rates: dict[Settings, Rate] = {}
    best: dict[Settings, float] = {}

    def ranked(more: Sequence[Settings]) -> list[Settings]:
        for settings in more:
            rates[settings] = peer_rate(model, settings, case, tokens)
            best[settings] = max(rates[settings]() for _ in range(2 if case.steps else 1))
        return sorted(best, key=lambda settings: -best[settings])

    winner = ranked(caches)[0]
    batches = [winner._replace(batch=size) for size in BATCHES if size < case.prompt and not case.steps]
    return {str(settings): rates[settings] for settings in ranked(batches)[:2]}


def medians(rates: dict[Any, Rate], rounds: int) -> dict[Any, float]:
    samples = [{key: rate() for key, rate in rates.items()} for _ in range(rounds)]
    return {key: statistics.median(sample[key] for sample in samples) for key in rates}


def weight_bytes(model: Any) -> int:
    """What the last step read in full. The tied embedding counts once, as it does in llama.cpp's file."""
    (prepare,) = filter(is_prepare_call, fxdnn.last_executed_graph().walk())
    vectors = sum(weight.nbytes for weight in model.parameters() if weight.dim() == 1)
    return vectors + sum(result.type.nbytes for result in prepare.results)


def verdict(is_met: bool) -> str:
    return "yes" if is_met else "no"


def speed(*, short: bool) -> dict[str, Any]:
    cases = [Case(16, STEPS), Case(128 if short else 2048, STEPS), Case(128 if short else 512)]
    model, _ = decoding.load("SmolLM2")
    tokens = torch.cat([tokens_of("SmolLM2", text) for text in TEXTS * 2], 1)
    wide, first, size = fxdnn.compile(model), tokens[:, : cases[0].prompt], decoding.streamed_bytes(model)
    if decoding.generate(wide, first, STEPS).tokens != decoding.generate(model, first, STEPS).tokens:
        raise SystemExit("SmolLM2 in float32 does not give eager's tokens")
    rates: dict[Any, Rate] = {"float32": our_rate(wide, cases[0], tokens), "read": partial(read_rate, size)}
    sizes, tried = {}, {}
    for weights, format in PEERS.items():
        ours, theirs = compiled(model, weights), llama_peer.Model(format)
        decoding.generate(ours, first, 2)
        sizes |= {weights: weight_bytes(model), format: theirs.weight_bytes}
        for case in cases:
            tried[weights, case] = fastest_settings(theirs, case, tokens[0].tolist(), CACHES[: 1 if short else None])
            rates[weights, case] = our_rate(ours, case, tokens)
            rates |= {(weights, case, settings): rate for settings, rate in tried[weights, case].items()}
    found, rows = medians(rates, 1 if short else 5), []
    for (weights, case), choices in tried.items():
        peer, settings = max((found[weights, case, settings], settings) for settings in choices)
        rows.append((weights, str(case), found[weights, case], peer, settings))
    print_table(
        ["tokens a second", "case", "fxdnn", "llama.cpp", "ratio", f"at least {OVER_PEER}", "llama.cpp's settings"],
        [
            [f"{w} against {PEERS[w]}", case, f"{a:.0f}", f"{b:.0f}", f"{a / b:.2f}", verdict(a >= OVER_PEER * b), how]
            for w, case, a, b, how in rows
        ],
    )
    print_table(
        ["weights", "fxdnn", "llama.cpp", "no larger"],
        [
            [f"{w} against {f}", f"{sizes[w] / 1e6:.1f} MB", f"{sizes[f] / 1e6:.1f} MB", verdict(sizes[w] <= sizes[f])]
            for w, f in PEERS.items()
        ],
    )
    rate, read = found["float32"], found["read"]
    share = rate * size / read
    print_table(
        [f"float32 {cases[0]}", "memory reads", "share of that", f"at least {SHARE_OF_READING:.0%}"],
        [[f"{rate:.1f} tokens a second", f"{read / 1e9:.1f} GB/s", f"{share:.0%}", verdict(share >= SHARE_OF_READING)]],
    )
    return {"rates": rows, "bytes": sizes, "float32": rate, "read": read}


def perplexities(name: str, length: int | None) -> dict[str, list[float]]:
    model, _ = decoding.load(name)
    texts = [tokens_of(name, text)[:, :length] for text in TEXTS]

    def of(logits: Callable[[torch.Tensor], torch.Tensor]) -> list[float]:
        return [torch.nn.functional.cross_entropy(logits(ids)[:-1], ids[0, 1:]).exp().item() for ids in texts]

    found = {"float32": of(lambda ids: model(ids).logits[0])}
    for weights, format in PEERS.items():
        found[weights] = of(lambda ids, ours=compiled(model, weights): ours(ids).logits[0])  # noqa: B008
        if name == "SmolLM2":
            found[format] = of(lambda ids, format=format: llama_peer.Model(format).logits(ids[0].tolist()))
    return found


def perplexity(*, short: bool) -> dict[str, Any]:
    results, rows = {name: perplexities(name, 64 if short else None) for name in decoding.MODELS}, []
    for name, found in results.items():
        for label, figures in found.items():
            losses = [figure / exact - 1 for figure, exact in zip(figures, found["float32"], strict=True)]
            cells = [f"{figure:.2f}, {loss:+.1%}" for figure, loss in zip(figures, losses, strict=True)]
            limit = MOST_LOSS.get(label)
            rows.append([name, label, *cells, f"{limit:.0%}: {verdict(max(losses) <= limit)}" if limit else ""])
    print_table(["perplexity, over float32's", "weights", *TEXTS, "at most"], rows)
    return results


PARTS = {"speed": speed, "perplexity": perplexity}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--short", action="store_true", help="tries it out on a few tokens, and records nothing")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"unknown part {unknown.pop()}")
    print(machine())
    for part in arguments.parts or PARTS:
        with torch.no_grad():
            figures = PARTS[part](short=arguments.short)
        if not arguments.short:
            record(f"generation_{part}", figures)
