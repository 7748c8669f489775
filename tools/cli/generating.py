"""`fxdnn generate`: streams a model's answer to a prompt, and says how fast it came."""

from __future__ import annotations

import sys
import time
from argparse import Namespace
from typing import Any

import torch

from fxdnn.compiled import compile
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.options import Options
from fxdnn.report.tables import one_line
from fxdnn.tools.cli.pretrained import is_pretrained, load_generator
from fxdnn.tools.cli.progress import stage


class _Clock:
    """A streamer that notes when the prompt and each token came, and passes them on."""

    def __init__(self, printer: Any) -> None:
        self._printer = printer
        self.stamps: list[float] = []

    def put(self, tokens: torch.Tensor) -> None:
        self.stamps.append(time.perf_counter())
        self._printer.put(tokens)

    def end(self) -> None:
        self._printer.end()


def _tokens(tokenizer: Any, args: Namespace) -> dict[str, torch.Tensor]:
    text = sys.stdin.read().removeprefix("\ufeff") if args.prompt == "-" else args.prompt
    if not text.strip():
        raise FxdnnError("the prompt is empty")
    if tokenizer.chat_template and not args.raw:
        turns = [{"role": "system", "content": args.system}] * bool(args.system) + [{"role": "user", "content": text}]
        found = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_dict=True, return_tensors="pt")
    elif args.system:
        raise FxdnnError(
            "--system needs a chat template, " + ("which --raw leaves out" if args.raw else "and this model has none")
        )
    else:
        found = tokenizer(text, return_tensors="pt")
    return {"input_ids": found["input_ids"], "attention_mask": torch.ones_like(found["input_ids"])}


def _settings(model: Any, length: int, args: Namespace) -> dict[str, Any]:
    """Those of `generate`. What is not given is as the model's own settings say."""
    most, limit = args.max_new_tokens, getattr(model.config, "max_position_embeddings", None)
    if limit and not model.config.is_encoder_decoder:
        if length >= limit:
            raise FxdnnError(f"the prompt has {length} tokens, and the model takes {limit} with its answer")
        most = min(most, limit - length)
    drawing = {name: value for name in ("temperature", "top_k", "top_p") if (value := getattr(args, name)) is not None}
    if args.temperature == 0:
        if len(drawing) > 1:
            raise FxdnnError("--temperature 0 takes the likeliest token, so --top-k and --top-p would do nothing")
        drawing = {"do_sample": False}
    elif drawing:
        drawing["do_sample"] = True
    penalty = {} if args.repetition_penalty is None else {"repetition_penalty": args.repetition_penalty}
    return {"max_new_tokens": most, "num_beams": 1, "use_cache": True, **drawing, **penalty}


def generate_text(args: Namespace, options: Options) -> None:
    if not is_pretrained(args.model):
        raise FxdnnError(f"generate takes hf://NAME or a folder that save_pretrained wrote, not {one_line(args.model)}")
    with stage("loading"):
        model, tokenizer = load_generator(args.model)
    from transformers import TextStreamer

    prompt = _tokens(tokenizer, args)
    settings = _settings(model, length := prompt["input_ids"].shape[1], args)
    started = time.perf_counter()
    fast: Any = compile(model, **vars(options))
    with stage("compiling"):  # On a short prompt, so that the rates are those of running alone.
        fast.generate(
            **{name: x[:, -2:] for name, x in prompt.items()}, **settings | {"max_new_tokens": 2, "eos_token_id": None}
        )
    compiling = time.perf_counter() - started
    torch.manual_seed(args.seed)
    fast.generate(
        **prompt, **settings, streamer=(clock := _Clock(TextStreamer(tokenizer, True, skip_special_tokens=True)))
    )
    start, first, *rest = clock.stamps
    rate = f" at {len(rest) / (rest[-1] - first):.1f} tokens/s" if rest else ""
    read = f"prompt of {length} tokens in {first - start:.2f} s"
    print(f"compiled in {compiling:.1f} s; {read}; {1 + len(rest)} new token(s){rate}", file=sys.stderr)
