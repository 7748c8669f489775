"""Chooses the next tokens from logits, and says when to stop, as transformers would but with less work.

What it knows of transformers' processors and criteria it knows by their exact classes. It calls all others.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import transformers
from torch import Tensor

Processor = Callable[[Tensor, Tensor], Tensor]


class Sequences:
    """The tokens so far. They become a tensor only when someone asks, since each op of PyTorch's slows a step."""

    def __init__(self, prompts: Tensor) -> None:
        self._tensor, self.length = prompts, prompts.shape[1]
        self._columns: list[list[int]] = []

    def append(self, tokens: list[int]) -> None:
        self._columns.append(tokens)
        self.length += 1

    @property
    def tensor(self) -> Tensor:
        if self._columns:
            self._tensor = torch.cat([self._tensor, torch.tensor(self._columns, device="cpu").T], 1)
            self._columns = []
        return self._tensor


class _Ban:
    def __init__(self, tokens: Tensor, applies: Callable[[int], bool]) -> None:
        self._tokens, self._applies, self._listed = tokens, applies, set(tokens.flatten().tolist())

    def hits(self, tokens: list[int], length: int) -> bool:
        return not self._listed.isdisjoint(tokens) and self._applies(length)

    def __call__(self, sequences: Tensor, scores: Tensor) -> Tensor:
        if not self._applies(sequences.shape[1]):
            return scores
        tokens = self._tokens
        return scores.index_fill(1, tokens[(tokens >= 0) & (tokens < scores.shape[1])].long(), -math.inf)


def cheaper(given: Any) -> Processor:
    """These search the whole vocabulary for their few tokens, at every step."""
    kind = type(given)
    if kind is transformers.MinLengthLogitsProcessor:
        return _Ban(given.eos_token_id, lambda length: length < given.min_length)
    if kind is transformers.MinNewTokensLengthLogitsProcessor:
        return _Ban(given.eos_token_id, lambda length: length - given.prompt_length_to_skip < given.min_new_tokens)
    if kind is transformers.SuppressTokensLogitsProcessor:
        return _Ban(given.suppress_tokens, lambda length: True)
    if kind is transformers.SuppressTokensAtBeginLogitsProcessor:
        return _Ban(given.begin_suppress_tokens, lambda length: length == given.begin_index)
    return given


def _only_filters(processors: Sequence[Any]) -> bool:
    """Whether these are top-k, and then what gives the same on the k best scores alone."""
    later = (transformers.TopPLogitsWarper, transformers.MinPLogitsWarper)
    are_known = type(processors[0]) is transformers.TopKLogitsWarper and all(type(p) in later for p in processors[1:])
    return are_known and all(processor.filter_value == -math.inf for processor in processors)


class Chooser:
    def __init__(self, processors: Sequence[Any], samples: bool, keeps_scores: bool) -> None:
        starts = range(len(processors)) if samples and not keeps_scores else ()
        split = next((start for start in starts if _only_filters(processors[start:])), len(processors))
        self._first, self._filters = list(map(cheaper, processors[:split])), processors[split:]
        self._samples = samples
        self._bans = [processor for processor in self._first if isinstance(processor, _Ban)]
        self._only_bans = not samples and len(self._bans) == len(processors)

    def likeliest(self, logits: Tensor, length: int) -> list[int] | None:
        """The tokens for `[rows, positions, vocabulary]`, if the logits alone decide them."""
        if not self._only_bans or logits.dtype != torch.float32:
            return None
        tokens: list[int] = logits.numpy()[:, -1].argmax(-1).tolist()
        return None if any(ban.hits(tokens, length) for ban in self._bans) else tokens

    def __call__(self, sequences: Tensor, scores: Tensor) -> tuple[list[int], Tensor]:
        """A token for each row, and the scores after processing if they are kept."""
        for processor in self._first:
            scores = processor(sequences, scores)
        if not self._samples:
            # NumPy's is vectorized, and also takes the first of equals and a NaN over all.
            return (scores.numpy() if scores.dtype == torch.float32 else scores).argmax(-1).tolist(), scores
        if self._filters and (tokens := self._among_best(sequences, scores)):
            return tokens, scores
        for processor in self._filters:
            scores = processor(sequences, scores)
        return torch.multinomial(scores.softmax(-1), 1)[:, 0].tolist(), scores

    def _among_best(self, sequences: Tensor, scores: Tensor) -> list[int] | None:
        """Spares top-p its sort of the vocabulary. None where scores tie or are not finite, which takes all of them."""
        top_k, *others = self._filters
        if top_k.top_k >= scores.shape[1]:
            return None
        best, tokens = scores.topk(top_k.top_k + 1)
        if not ((best[:, :-1] > best[:, 1:]).all() and best[:, 0].isfinite().all()):
            return None
        best, tokens = best[:, :-1], tokens[:, :-1]
        for processor in others:
            best = processor(sequences, best)
        # `multinomial` makes such a draw for each token, and takes the largest quotient.
        draws = torch.empty_like(scores).exponential_().gather(1, tokens)
        return tokens.gather(1, (best.softmax(-1) / draws).argmax(-1, keepdim=True))[:, 0].tolist()


class Stopper:
    def __init__(self, criteria: Sequence[Any], pad_token: Tensor | None, rows: int) -> None:
        self._pad = None if pad_token is None else int(pad_token)
        self._pads = any(hasattr(criterion, "eos_token_id") for criterion in criteria)
        ends = [criterion for criterion in criteria if type(criterion) is transformers.EosTokenCriteria]
        limits = [criterion for criterion in criteria if type(criterion) is transformers.MaxLengthCriteria]
        self._ends = {token for criterion in ends for token in criterion.eos_token_id.flatten().tolist()}
        lengths = (length for limit in limits for length in (limit.max_length, limit.max_position_embeddings))
        self._first_limit = min((length for length in lengths if length is not None), default=math.inf)
        self._limits, self._others = limits, [criterion for criterion in criteria if criterion not in (*ends, *limits)]
        self._finished = [False] * rows

    def padded(self, tokens: list[int]) -> list[Any]:
        """A row that has finished goes on with padding."""
        if not (self._pads and any(self._finished)):
            return tokens
        return [self._pad if finished else token for token, finished in zip(tokens, self._finished, strict=True)]

    def stops(self, tokens: list[int], sequences: Sequences, scores: Any) -> bool:
        """`tokens` are the last column of `sequences`."""
        finished = [was or token in self._ends for was, token in zip(self._finished, tokens, strict=True)]
        for criterion in self._others + self._limits * (sequences.length >= self._first_limit):
            finished = (torch.tensor(finished) | criterion(sequences.tensor, scores)).tolist()
        self._finished = finished
        return all(finished)
