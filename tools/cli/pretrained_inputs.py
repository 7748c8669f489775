"""Makes inputs for a model of transformers, from its signature and its configuration."""

from __future__ import annotations

import inspect
import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.export import Dim

from fxdnn.dialects.support.errors import FxdnnError, suggestion
from fxdnn.support.memory import require_memory
from fxdnn.support.text import cause_of
from fxdnn.tools.cli.pretrained import Pretrained

Axes = tuple[str | int, ...]
"""A shape, with a name for each size that `--size` can set."""

_FIXED = ("height", "width")
"""An image processor gives one size, and convolutions are compiled better for one."""


def _setting(config: Any, *names: str, default: Any = None) -> Any:
    """The first of the settings that the configuration has, or that one of its parts has."""
    parts = (config, *(getattr(config, part, None) for part in config.sub_configs))
    return next((value for part in parts for name in names if (value := getattr(part, name, None))), default)


def _shapes(config: Any) -> tuple[dict[str, Axes], dict[str, int]]:
    """The shape of each input that can be made up, by the name that transformers gives it, and the usual sizes."""
    side = _setting(config, "image_size", default=224)
    height, width = (side, side) if isinstance(side, int) else (side[0], side[-1])
    clip = [frames] if (frames := _setting(config, "num_frames")) else []
    bins, positions = _setting(config, "num_mel_bins"), _setting(config, "max_source_positions")
    features = _setting(config, "input_feat_per_channel", "feature_projection_input_dim", "num_mel_bins", default=80)
    shapes: dict[str, Axes] = {
        "input_ids": ("batch", "length"),
        "pixel_values": ("batch", *clip, _setting(config, "num_channels", default=3), "height", "width"),
        # A spectrogram, or else a waveform.
        "input_values": ("batch", "frames", bins) if bins else ("batch", "samples"),
        # An encoder with a table of positions takes a whole window, and halves it.
        "input_features": ("batch", bins, 2 * positions) if bins and positions else ("batch", "frames", features),
        "decoder_input_ids": ("batch", "decoder_length"),
    }
    table = _setting(config, "max_position_embeddings", "max_target_positions", default=0)
    longest = table - 2 if table > 2 else math.inf  # Some models keep two positions for padding.
    text = {"length": min(128, longest), "decoder_length": min(32, longest)}
    sound = {"samples": 16000, "frames": _setting(config, "max_length", default=128)}
    return shapes, {"batch": 1, "height": height, "width": width, **text, **sound}


class _Maker:
    def __init__(self, pretrained: Pretrained, seed: int) -> None:
        self._model, self._seed = pretrained.model, seed
        self._config = config = pretrained.model.config
        self.parameters = inspect.signature(self._model.forward).parameters
        self.shapes, self._sizes = _shapes(config)
        self.shapes = {name: axes for name, axes in self.shapes.items() if name in self.parameters}
        usual = ["attention_mask"] + ["token_type_ids"] * (_setting(config, "type_vocab_size", default=1) > 1)
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in self.parameters.values())
        self.beside_tokens = [
            name
            for name in ("attention_mask", "token_type_ids")
            if name in (pretrained.keywords or usual) and (takes_any or name in self.parameters)
        ]

    def choices(self) -> list[list[str]]:
        """The inputs to try: the main one, all that it takes, as a model of two kinds of data needs, and none."""
        decodes = self._config.is_encoder_decoder and self._model.can_generate()
        main = [self._model.main_input_name] + ["decoder_input_ids"] * decodes
        return [[name for name in main if name in self.shapes], list(self.shapes), []]

    def with_masks(self, names: Sequence[str]) -> list[str]:
        return [each for name in names for each in (name, *(self.beside_tokens if name == "input_ids" else ()))]

    def _tokens(self, name: str, shape: Sequence[int], generator: torch.Generator) -> torch.Tensor:
        config = self._config.get_text_config(**{"encoder" if name == "input_ids" else "decoder": True})
        words = torch.arange(_setting(config, "vocab_size", default=2))
        special = [token for key, token in vars(config).items() if key.endswith("_token_id") and type(token) is int]
        words = words[~torch.isin(words, torch.tensor(special, dtype=torch.int64))]
        tokens = words[torch.randint(len(words), shape, generator=generator)]
        if type(end := getattr(config, "eos_token_id", None)) is int and 0 <= end <= words.max() + len(special):
            tokens[:, -1] = end  # Some classifiers read the state there.
        return tokens

    def _axes(self, name: str, value: Any) -> Axes:
        """Those of an input that has the usual rank."""
        axes = self.shapes.get("input_ids" if name in self.beside_tokens else name, ())
        return axes if isinstance(value, torch.Tensor) and value.dim() == len(axes) else ()

    def dynamic_axes(self, name: str, value: Any) -> dict[int, Any] | None:
        if not isinstance(value, torch.Tensor) or not value.dim():
            return None
        if not (axes := self._axes(name, value)):
            return dict.fromkeys(range(value.dim()), Dim.AUTO) | {0: Dim.DYNAMIC}
        return {index: Dim.DYNAMIC for index, axis in enumerate(axes) if isinstance(axis, str) and axis not in _FIXED}

    def inputs(self, names: Sequence[str], given: Mapping[str, Any], sizes: Mapping[str, int]) -> dict[str, Any]:
        """Those that are made up follow the sizes of those that are given."""
        known = self._sizes | dict(sizes)
        for name, value in given.items():
            if axes := self._axes(name, value):
                known |= {axis: size for axis, size in zip(axes, value.shape, strict=True) if isinstance(axis, str)}
        made, generator = {}, torch.Generator().manual_seed(self._seed)
        for name in self.with_masks(names):
            if name in given:
                made[name] = given[name]
            elif name in self.beside_tokens:
                made[name] = torch.full(made["input_ids"].shape, int(name == "attention_mask"))
            else:
                shape = [known[axis] if isinstance(axis, str) else axis for axis in self.shapes[name]]
                require_memory(8 * math.prod(shape), f"{name} of the shape {shape}")
                if name.endswith("_ids"):
                    made[name] = self._tokens(name, shape, generator)
                else:
                    made[name] = torch.randn(shape, generator=generator).to(self._model.dtype)
        return made | dict(given)


def _described(inputs: Mapping[str, Any]) -> str:
    shown = (f"{name}{list(value.shape) if isinstance(value, torch.Tensor) else ''}" for name, value in inputs.items())
    return ", ".join(shown) or "no inputs"


def inputs_for(
    pretrained: Pretrained, positional: Sequence[Any], named: Mapping[str, Any], sizes: Mapping[str, int], seed: int
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Keyword arguments on which the model runs, and their `dynamic_shapes`. What is given replaces what is made up."""
    model, maker = pretrained.model, _Maker(pretrained, seed)
    choices = maker.choices()
    order = maker.with_masks(list(dict.fromkeys([model.main_input_name, *choices[0], *choices[1]])))
    if len(positional) > len(order):
        raise FxdnnError(f"{len(positional)} inputs are given, but there are {len(order)}: {', '.join(order)}")
    given = dict(zip(order, positional, strict=False)) | dict(named)
    for name in given:
        if name not in (known := [*order, *maker.parameters]) and not hasattr(model.config, name):
            raise FxdnnError(f"there is no argument '{name}'{suggestion(str(name), known)}")
    symbols = sorted({axis for axes in maker.shapes.values() for axis in axes if isinstance(axis, str)})
    if unknown := [symbol for symbol in sizes if symbol not in symbols]:
        raise FxdnnError(f"there is no size '{unknown[0]}'; the inputs have {', '.join(symbols) or 'none'}")
    failures = []
    for names in dict.fromkeys(map(tuple, choices)):
        inputs = maker.inputs(names, given, sizes)
        try:
            with torch.no_grad():
                model(**inputs)
        except Exception as error:
            failures.append((inputs, error))
        else:
            return inputs, {name: maker.dynamic_axes(name, value) for name, value in inputs.items()}
    inputs, cause = failures[0]
    raise FxdnnError(
        f"{type(model).__name__} does not run on {_described(inputs)} ({cause_of(cause)}); "
        "give other inputs with --input NAME=VALUE or --size"
    ) from cause
