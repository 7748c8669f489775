"""The steps of one generation, which differ only in their tokens, positions and mask."""

from __future__ import annotations

from operator import is_
from typing import Any

import torch

from fxdnn.generation.forms import BATCH, TOTAL, Unserved, own_part
from fxdnn.generation.forward import Forward, Ready, without_cache
from fxdnn.generation.programs import Program
from fxdnn.runtime.executor.series import Series


class Steps:
    """While the cache has room, they are a `Series` on inputs that stay where they are, and make only the logits.

    The weights and the model's Python state are looked at when one begins, and `close` brings the cache's layers up to
    date. With `calls_back`, the user's code runs between the steps, so each step does both.
    """

    def __init__(self, forward: Forward, keywords: dict[str, Any], *, calls_back: bool) -> None:
        """`keywords` are those of the first step."""
        others, self._cache = without_cache(keywords)
        if "cache_position" in others:
            raise Unserved("its inputs follow the cache")
        ready = forward.prepare(others, self._cache)
        assert ready.store is not None
        names, tensors = forward.names, ready.call.tensors
        if tensors[names.mask].dim() != 2 or not ready.program.layout.output_class:
            raise Unserved("its mask or its results are not the usual ones")
        self._forward, self._store, self._call = forward, ready.store, ready.call
        tensors |= {name: tensors[name].clone() for name in (names.ids, names.positions) if name in tensors}
        # As memoryviews, whose code is far shorter than NumPy's or PyTorch's.
        self._ids: Any = tensors[names.ids].view(-1).numpy().data
        self._positions: Any = tensors[names.positions].view(-1).numpy().data if names.positions in tensors else []
        self._batch, self._total = ready.call.sizes[BATCH], ready.call.sizes[TOTAL]
        self._first_mask = self._wide_mask = self._mask = tensors[names.mask]
        self._ready, self._calls_back, self._is_behind = ready, calls_back, False
        self._series: Series | None = None
        self._alone: Program | None = None
        """One whose calls make no series."""
        self._logits: int | None = None
        """Where they stand among the results of the series."""

    def __call__(self, tokens: list[int]) -> torch.Tensor | None:
        """The logits that follow a token for each row. None if the cache was changed, or no program serves the step."""
        if (
            self._calls_back
            and self._total > self._first_mask.shape[1]
            and not self._store.is_in(own_part(self._cache))
        ):
            return None
        for row, token in enumerate(tokens):
            self._ids[row] = token
        if self._calls_back and self._series is not None and not self._is_current(self._series):
            self._end_series()
        if self._batch > 1 and self._series is not None:
            self._laid_out_mask()
        if self._series is not None and self._logits is not None and (values := self._series()) is not None:
            logits = values[self._logits]
        else:
            try:
                logits = self._begin()
            except Unserved:
                return None
        self._total, self._is_behind = self._total + 1, True
        for row in range(len(self._positions)):
            self._positions[row] += 1
        if self._calls_back:
            self._publish()
        return logits

    def _is_current(self, series: Series) -> bool:
        weights = self._ready.program.state.weights()
        return weights is not None and all(map(is_, weights, self._ready.arguments)) and series.has_same_weights()

    def _laid_out_mask(self) -> torch.Tensor:
        """Its rows follow each other, so they move as they grow."""
        mask = self._mask[: self._batch * self._total].view(self._batch, self._total)
        return mask.copy_(self._wide_mask[:, : self._total])

    def _end_series(self) -> None:
        if self._series is not None:
            self._series.close()
        self._series = None

    def _catch_up(self) -> None:
        self._store.advance(self._total - self._call.sizes[TOTAL])
        self._call.sizes[TOTAL] = self._total

    def _publish(self) -> None:
        if self._is_behind:
            self._catch_up()
            self._store.publish(own_part(self._cache))
            self._is_behind = False

    def _begin(self) -> torch.Tensor:
        """Runs a step with all checks, and if it can as the first of a series."""
        self._end_series()
        self._catch_up()
        first, (calls, growth) = self._first_mask, self._store.even_steps()
        self._wide_mask = torch.cat([first, first.new_ones(self._batch, self._total + calls - first.shape[1])], 1)
        self._mask = self._wide_mask.flatten().clone()
        self._call.tensors[self._forward.names.mask] = self._laid_out_mask()
        ready = self._ready = self._forward.ready(self._call, self._cache, self._store)
        if ready.program is not self._alone and calls > 1:
            self._series = self._series_from(ready, growth | {TOTAL: 1}, calls)
            self._alone = None if self._series else ready.program
        values = (self._series and self._series()) or ready.program.executable(ready.arguments)
        logits = ready.program.assemble(values)[0]["logits"]
        self._logits = next((index for index, value in enumerate(values) if value is logits), None)
        return logits

    def _series_from(self, ready: Ready, growth: dict[str, int], calls: int) -> Series | None:
        sizes = self._call.sizes | self._store.sizes(1)
        if not ready.program.admits({name: size + growth.get(name, 0) for name, size in sizes.items()}):
            return None
        return ready.program.executable.series(ready.arguments, ready.program.by_symbol(growth), calls)

    def close(self) -> None:
        self._end_series()
        self._publish()
