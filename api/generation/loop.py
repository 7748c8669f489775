"""Greedy search and sampling, in the place of transformers' loop for them."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import torch
from transformers import GenerationMixin, LogitsProcessorList
from transformers.generation import GenerateDecoderOnlyOutput, GenerateEncoderDecoderOutput

from fxdnn.generation.choosing import Chooser, Sequences, Stopper, cheaper
from fxdnn.generation.forms import Unserved
from fxdnn.generation.forward import Forward
from fxdnn.generation.steps import Steps

_MAKE_INPUTS = ("prepare_inputs_for_generation", "_update_model_kwargs_for_generation")


def _is_usual(model: Any, method: str) -> bool:
    return getattr(getattr(model, method), "__func__", None) is getattr(GenerationMixin, method)


def _is_known(callback: Any) -> bool:
    return type(callback).__module__.startswith(("transformers.", "fxdnn."))


def _samples_as_usual(model: Any, processors: Any) -> bool:
    return _is_usual(model, "_sample") and all(map(_is_known, processors))


def replaces_own(model: Any, processors: Any, config: Any, synced_gpus: bool, keywords: dict[str, Any]) -> bool:
    """Whether this loop does all that the model's own would. A processor of the user's may do anything to the model."""
    wants_more = config.output_attentions or config.output_hidden_states or config.compile_config or synced_gpus
    return (
        not wants_more
        and keywords.get("cache") is not None
        and keywords["use_cache"]
        and _samples_as_usual(model, processors)
    )


def for_own_loop(model: Any, processors: Any) -> Any:
    """The processors, or ones that do the same sooner if it is transformers' usual loop that calls them."""
    return LogitsProcessorList(map(cheaper, processors)) if _samples_as_usual(model, processors) else processors


def sample(
    proxy: Any,
    forward: Forward,
    sequences: torch.Tensor,
    processors: Any,
    criteria: Any,
    config: Any,
    streamer: Any,
    keywords: dict[str, Any],
) -> Any:
    is_full, has_encoder = config.return_dict_in_generate, forward.model.config.is_encoder_decoder
    scores: Any = () if is_full and config.output_scores else None
    raw: Any = () if is_full and config.output_logits else None
    choose = Chooser(processors, config.do_sample, scores is not None)
    stopper = Stopper(criteria, config._pad_token_tensor, len(sequences))
    outputs = proxy._prefill(sequences, config, keywords, is_first_iteration=not config.is_assistant)
    logits, steps, so_far = outputs.logits, None, Sequences(sequences)
    in_keywords = so_far.length
    # These could look at the model or the cache between two steps, or change them.
    calls_back = not all(map(_is_known, (*criteria, *([] if streamer is None else [streamer]))))
    has_usual_inputs = all(_is_usual(forward.model, method) for method in _MAKE_INPUTS)
    try:
        while True:
            tokens = choose.likeliest(logits, so_far.length) if raw is scores is None else None
            if tokens is None:
                tokens, processed = choose(so_far.tensor, logits := logits[:, -1].float())
                pairs = (raw, logits), (scores, processed)
                raw, scores = (None if kept is None else (*kept, new) for kept, new in pairs)
            so_far.append(tokens := stopper.padded(tokens))
            stops = stopper.stops(tokens, so_far, scores)
            if streamer is not None:
                streamer.put(torch.tensor(tokens, device="cpu"))
            if stops:
                break
            if steps:
                if (logits := steps(tokens)) is not None:
                    continue
                steps.close()
            for _ in range(so_far.length - in_keywords):
                keywords = proxy._update_model_kwargs_for_generation(outputs, keywords, is_encoder_decoder=has_encoder)
            inputs = proxy.prepare_inputs_for_generation(so_far.tensor, next_sequence_length=1, **keywords)
            inputs["return_dict"], in_keywords, steps = True, so_far.length, None
            with suppress(Unserved):  # The call below then says why.
                steps = Steps(forward, inputs, calls_back=calls_back) if has_usual_inputs else None
            if not steps or (logits := steps(tokens)) is None:
                logits, steps = (outputs := proxy(**inputs)).logits, None
    finally:
        if steps:
            steps.close()
    if streamer is not None:
        streamer.end()
    if not is_full:
        return so_far.tensor
    kind = GenerateEncoderDecoderOutput if has_encoder else GenerateDecoderOnlyOutput
    return kind(sequences=so_far.tensor, scores=scores, logits=raw, cache=keywords["cache"])
