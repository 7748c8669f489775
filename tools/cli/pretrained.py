"""Loads a model of transformers, from the Hugging Face hub or a folder, and runs no code that came with it."""

from __future__ import annotations

import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, NamedTuple

from tqdm import tqdm

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.report.tables import one_line
from fxdnn.support.text import cause_of

HUB = "hf://"
_CONFIG = "config.json"
_OWN_CODE = "needs code of its own, which fxdnn never runs; if you trust it, load it in a factory such as file.py:make"


class Pretrained(NamedTuple):
    model: Any
    keywords: list[str] | None
    """What its tokenizer returns, if it has one."""


def is_pretrained(name: str) -> bool:
    return name.startswith(HUB) or os.path.isdir(name)


@contextmanager
def _in_one_line(name: str) -> Iterator[None]:
    """The libraries that transformers imports log much that is beside the point."""
    logging.disable(logging.WARNING)
    try:
        yield
    except UnpicklingError as error:  # PyTorch's own message says how to run them.
        raise FxdnnError(f"{one_line(name)} holds pickled objects other than tensors, which could run code") from error
    except Exception as error:
        cause = str(error) if isinstance(error, FxdnnError) else f"cannot be loaded: {cause_of(error)}"
        raise FxdnnError(one_line(f"{name} {cause}")) from error
    finally:
        logging.disable(logging.NOTSET)


def _quieten_transformers() -> None:
    import transformers

    transformers.logging.set_verbosity_error()
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()  # The hub's too.


def _download_config(repository: str, revision: str | None) -> str:
    from huggingface_hub import errors, hf_hub_download

    if os.path.exists(repository):
        raise FxdnnError(f"is hidden by ./{repository}, which transformers would read instead; run this elsewhere")
    try:
        return hf_hub_download(repository, _CONFIG, revision=revision)
    except errors.HFValidationError:
        raise FxdnnError(f"must read like {HUB}OWNER/MODEL or {HUB}OWNER/MODEL@REVISION") from None
    except errors.GatedRepoError:
        raise FxdnnError("is gated: ask for access on its page, and log in with `hf auth login`") from None
    except errors.RevisionNotFoundError:
        raise FxdnnError("names a revision that the model does not have") from None
    except errors.RepositoryNotFoundError:
        raise FxdnnError("is not on the hub, or is private and needs `hf auth login`") from None
    except errors.LocalEntryNotFoundError as error:
        answer = getattr(error.__cause__, "response", None)
        hub = "cannot be reached" if answer is None else f"answered {answer.status_code}; check the name"
        raise FxdnnError(f"was not found: it is not in the cache, and the hub {hub}") from None
    except errors.EntryNotFoundError:
        raise FxdnnError(f"holds no model of transformers: it has no {_CONFIG}") from None


def _class_for(settings: Any) -> Any:
    """The class that was saved. `AutoModel` would drop its head."""
    import transformers

    if not isinstance(settings, dict) or not settings.keys() & {"model_type", "architectures", "auto_map"}:
        raise FxdnnError(f"holds no model of transformers: its {_CONFIG} names none")
    if settings.get("quantization_config"):
        raise FxdnnError("is quantized for another library, which may fetch code; give the model it was made from")
    wanted = settings.get("model_type")
    if wanted in transformers.CONFIG_MAPPING:
        if not settings.get("architectures"):
            return transformers.AutoModel
        kind = getattr(transformers, wanted := settings["architectures"][0], None)
        if isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel):
            return kind
    if settings.get("auto_map"):
        raise FxdnnError(_OWN_CODE)
    raise FxdnnError(f"is a {wanted or 'model'}, which transformers {transformers.__version__} does not have")


def _without_caches(config: Any) -> None:
    """A key-value cache among the results is no tensor, and could not be saved."""
    config.use_cache = False
    for name in config.sub_configs:
        if (part := getattr(config, name, None)) is not None:
            _without_caches(part)


def _place(name: str) -> tuple[str, str | None]:
    """With the revision, if one is named."""
    place, _, revision = name.removeprefix(HUB).partition("@") if name.startswith(HUB) else (name, "", "")
    return place, revision or None


def _tokenizer(name: str) -> Any:
    import transformers

    place, revision = _place(name)
    return transformers.AutoTokenizer.from_pretrained(place, revision=revision, trust_remote_code=False)


def _keywords(name: str) -> list[str] | None:
    try:
        tokenizer = _tokenizer(name)
    except Exception:  # It may have none, or one that needs another library or its own code. Each raises otherwise.
        return None
    return list(tokenizer.model_input_names)


def _load(name: str, **more: Any) -> Any:
    """The model in `hf://OWNER/MODEL`, with `@REVISION` if need be, or in a folder that `save_pretrained` wrote."""
    with _in_one_line(name):
        is_folder = not name.startswith(HUB)
        if is_folder and not Path(name, _CONFIG).is_file():
            raise FxdnnError(f"is a folder without a model: it has no {_CONFIG}, which save_pretrained writes")
        if find_spec("transformers") is None:
            raise FxdnnError("needs transformers, which is not installed: pip install transformers")
        import transformers

        _quieten_transformers()
        place, revision = _place(name)
        settings = json.loads(
            Path(Path(name, _CONFIG) if is_folder else _download_config(place, revision)).read_bytes()
        )
        kind = _class_for(settings)
        config = transformers.AutoConfig.from_pretrained(place, revision=revision, trust_remote_code=False)
        _without_caches(config)
        model, loading = kind.from_pretrained(
            place,
            revision=revision,
            config=config,
            output_loading_info=True,
            trust_remote_code=False,
            weights_only=True,
            # A configuration may name kernels, which would be fetched from the hub and run.
            attn_implementation=None,
            experts_implementation=None,
            use_kernels=False,
            **more,
        )
        if missing := sorted(loading["missing_keys"]):
            if settings.get("auto_map"):
                raise FxdnnError(_OWN_CODE)
            lacks = f"{name} lacks {len(missing)} weight(s), such as {missing[0]}, which are now random"
            tqdm.write(f"fxdnn: warning: {one_line(lacks)}", sys.stderr)
        return model


def load_pretrained(name: str) -> Pretrained:
    model = _load(name)
    with _in_one_line(name):
        return Pretrained(model, _keywords(name) if model.main_input_name == "input_ids" else None)


def load_generator(name: str) -> tuple[Any, Any]:
    """A model that continues text, in float32, and its tokenizer."""
    model = _load(name, dtype="float32")
    with _in_one_line(name):
        if not model.can_generate() or model.main_input_name != "input_ids":
            raise FxdnnError(f"is a {type(model).__name__}, which does not generate from text")
        tokenizer = _tokenizer(name)
        if len(tokenizer) <= len(tokenizer.all_special_ids):  # transformers makes one up from the configuration.
            raise FxdnnError("has no tokenizer")
        return model, tokenizer
