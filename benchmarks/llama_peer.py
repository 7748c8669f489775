"""llama.cpp as `build-llama-cpp` leaves it, called through its C interface."""

import ctypes
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy
import torch

FOLDER = Path(__file__).parents[1] / "build" / "llama-cpp"
if not (FOLDER / "Q4_K_M.gguf").exists():
    raise SystemExit(f"{FOLDER} has no llama.cpp; run `make llama-cpp`")
sys.path.append(str(FOLDER / "python"))

import llama_cpp  # noqa: E402
from llama_cpp._logger import set_verbose  # noqa: E402

set_verbose(False)
llama_cpp.llama_backend_init()


class Settings(NamedTuple):
    flash_attention: bool = False
    cache: str = "F16"
    batch: int = 512

    def __str__(self) -> str:
        return f"flash attention {'on' if self.flash_attention else 'off'}, {self.cache} cache, batch {self.batch}"


class Model:
    def __init__(self, format: str) -> None:
        path = FOLDER / f"{format}.gguf"
        self.handle = llama_cpp.llama_model_load_from_file(bytes(path), llama_cpp.llama_model_default_params())
        if not self.handle:
            raise SystemExit(f"llama.cpp cannot load {path}")
        self.weight_bytes: int = llama_cpp.llama_model_size(self.handle)

    def logits(self, tokens: Sequence[int]) -> torch.Tensor:
        context = Context(self, Settings(), len(tokens))
        batch = llama_cpp.llama_batch_init(len(tokens), 0, 1)
        batch.n_tokens = len(tokens)
        for n, token in enumerate(tokens):
            batch.token[n], batch.pos[n], batch.n_seq_id[n], batch.seq_id[n][0], batch.logits[n] = token, n, 1, 0, True
        context.decode(batch)
        llama_cpp.llama_batch_free(batch)
        words = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(self.handle))
        return torch.tensor(numpy.ctypeslib.as_array(llama_cpp.llama_get_logits(context.handle), (len(tokens), words)))


class Context:
    """Room for so many tokens, on as many threads as PyTorch has."""

    def __init__(self, model: Model, settings: Settings, room: int) -> None:
        given = llama_cpp.llama_context_default_params()
        given.n_ctx = given.n_batch = room
        given.n_ubatch = settings.batch
        given.n_threads = given.n_threads_batch = torch.get_num_threads()
        given.flash_attn_type = int(settings.flash_attention)
        given.type_k = given.type_v = getattr(llama_cpp, f"GGML_TYPE_{settings.cache}")
        self.settings, self.handle = settings, llama_cpp.llama_init_from_model(model.handle, given)
        if not self.handle:
            raise SystemExit(f"llama.cpp refuses {settings}")

    def __del__(self) -> None:
        llama_cpp.llama_free(self.handle)

    def decode(self, batch: llama_cpp.llama_batch) -> None:
        if status := llama_cpp.llama_decode(self.handle, batch):
            raise SystemExit(f"llama_decode gave {status} with {self.settings}")

    def rate(self, kept: int, pieces: Sequence[Sequence[int]]) -> float:
        """Tokens a second of one call for each piece, after the first `kept` tokens of the cache."""
        llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(self.handle), 0, kept, -1)
        arrays = [(ctypes.c_int32 * len(piece))(*piece) for piece in pieces]
        batches = [llama_cpp.llama_batch_get_one(array, len(array)) for array in arrays]
        start = time.perf_counter()
        for batch in batches:
            self.decode(batch)
        llama_cpp.llama_synchronize(self.handle)
        return sum(map(len, pieces)) / (time.perf_counter() - start)
