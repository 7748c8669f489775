"""`skip_padding=True` on 8 texts of which 38% are real tokens, against the same model on a batch without padding."""

import argparse
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import torch
import transformers
from timing import interleaved, machine, print_table, record, relative_error

import fxdnn
from fxdnn.runtime.executor.program import MAX_PLANS

MODELS = {"minilm": "sentence-transformers/all-MiniLM-L6-v2", "distilbert": "distilbert/distilbert-base-uncased"}
LENGTHS = (41, 128, 16, 52, 27, 70, 21, 34)
MAX_ERROR = 1e-4
TARGET = 0.5


def batch(tokens: torch.Tensor, lengths: tuple[int, ...]) -> dict[str, torch.Tensor]:
    mask = torch.arange(tokens.shape[1]) < torch.tensor(lengths)[:, None]
    return {"input_ids": tokens * mask, "attention_mask": mask.long()}


def measure(name: str, rounds: int) -> dict[str, Any]:
    model = transformers.AutoModel.from_pretrained(MODELS[name]).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODELS[name])
    words = torch.tensor(tokenizer(Path(__file__).with_name("prose.txt").read_text()).input_ids)
    tokens = words[torch.arange(len(LENGTHS) * max(LENGTHS)) % len(words)].view(len(LENGTHS), -1)
    padded, full = batch(tokens, LENGTHS), batch(tokens, (max(LENGTHS),) * len(LENGTHS))
    plain, skipping = (fxdnn.compile(model, (), padded, skip_padding=skips) for skips in (False, True))

    real, actual = padded["attention_mask"].bool(), skipping(**padded).last_hidden_state
    error = relative_error(actual[real], model(**padded).last_hidden_state[real])
    if not error < MAX_ERROR or actual[~real].any():
        raise SystemExit(f"{name} is off by {error:.1e} at the real tokens, or is not zero at the others")

    # More counts than there are plans, so that each call makes one. Any two in a row average the usual count.
    changes = [sign * step for step in range(1, MAX_PLANS // 2 + 3) for sign in (1, -1)]
    others = cycle([batch(tokens, (LENGTHS[0] + change, *LENGTHS[1:])) for change in changes])
    before = fxdnn.cache_info().compilations
    calls = {
        "full": partial(plain, **full),
        "padded": partial(plain, **padded),
        "skipped": partial(skipping, **padded),
        "new counts": lambda: [skipping(**next(others)) for _ in range(2)],
        "nothing to skip": partial(skipping, **full),
    }
    seconds = {label: timing.median for label, timing in interleaved(calls, rounds).items()}
    seconds["new counts"] /= 2
    compilations = fxdnn.cache_info().compilations - before
    return {"real": real.float().mean().item(), "error": error, "seconds": seconds, "compilations": compilations}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"of {', '.join(MODELS)}; by default all")
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    if unknown := set(args.models) - MODELS.keys():
        parser.error(f"unknown model {unknown.pop()}")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    results = {name: measure(name, args.rounds) for name in args.models or MODELS}

    def share(label: str) -> list[str]:
        return [f"{each['seconds'][label] / each['seconds']['full']:.2f}" for each in results.values()]

    rows = [
        ["real tokens", *(f"{each['real']:.0%}" for each in results.values()), ""],
        ["a full batch, ms", *(f"{1000 * each['seconds']['full']:.1f}" for each in results.values()), ""],
        ["the padded batch over that, without the option", *share("padded"), ""],
        ["with `skip_padding=True`", *share("skipped"), f"at most {TARGET}"],
        ["the same, with a new count of tokens in each call", *share("new counts"), f"at most {TARGET}"],
        ["a full batch with the option", *share("nothing to skip"), ""],
        ["further compilations", *(each["compilations"] for each in results.values()), 0],
        [
            "relative error at real tokens",
            *(f"{each['error']:.1e}" for each in results.values()),
            f"under {MAX_ERROR:.0e}",
        ],
    ]
    print(machine())
    print_table([f"{len(LENGTHS)} texts, padded to {max(LENGTHS)}", *results, "target"], rows)
    record("padding", results)


if __name__ == "__main__":
    with torch.no_grad():
        main()
