"""The file: a zip of a manifest, IR texts and safetensors, each held to its checksum."""

from __future__ import annotations

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import safetensors.torch
import torch

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.support.files import replacing
from fxdnn.support.memory import require_memory
from fxdnn.support.text import MAX_BYTES, SourceError, cause_of

FORMAT = 1
SUFFIX = ".fxdnn"
MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 16 * 2**20
MAX_PROGRAMS = 64
SHARD_BYTES = 128 * 2**20
"""Weights are written and read a shard at a time, so that neither needs a second copy of them all."""


@dataclass
class Archive:
    name: str
    """What messages call it."""
    manifest: dict[str, Any]
    """Without `format`, `files` and `sha256`, which belong to the file."""
    texts: dict[str, str]
    memories: dict[str, torch.Tensor]
    digest: str | None = None
    """What the cache knows it by, if its weights are there."""


@contextmanager
def refusing(name: str, part: str) -> Iterator[None]:
    """Puts the file's name on whatever goes wrong in reading a part of it."""
    try:
        yield
    except SourceError:
        raise
    except FxdnnError as error:
        raise FxdnnError(f"cannot load {name}: {error}") from error
    except Exception as error:
        raise FxdnnError(f"cannot load {name}: {part} is damaged ({cause_of(error)[:200]})") from error


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _manifest_digest(manifest: dict[str, Any]) -> str:
    content = {key: value for key, value in manifest.items() if key != "sha256"}
    return _digest(json.dumps(content, sort_keys=True, separators=(",", ":")).encode())


def _within(limit: int, size: int, name: str) -> None:
    if size > limit:
        raise FxdnnError(f"{name} is larger than its limit of {limit // 2**20} MiB")


def _shards(memories: dict[str, torch.Tensor]) -> Iterator[dict[str, torch.Tensor]]:
    shard: dict[str, torch.Tensor] = {}
    size = 0
    for name, memory in memories.items():
        if shard and size + memory.nbytes > SHARD_BYTES:
            yield shard
            shard, size = {}, 0
        shard[name], size = memory, size + memory.nbytes
    if shard:
        yield shard


def write(archive: Archive, path: str | os.PathLike[str]) -> None:
    """The same archive always gives the same bytes."""
    if not isinstance(path, str | os.PathLike):
        raise FxdnnError(f"save takes the path of a file, not a {type(path).__name__}")
    files: dict[str, str] = {}
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as zipped:

        def add(name: str, data: bytes, limit: int | None = None) -> None:
            _within(limit or len(data), len(data), name)
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            zipped.writestr(member, data, zipfile.ZIP_DEFLATED if limit else zipfile.ZIP_STORED)
            files[name] = _digest(data)

        for name, text in archive.texts.items():
            add(name, text.encode(), MAX_BYTES)
        for index, shard in enumerate(_shards(archive.memories)):
            add(f"weights-{index}.safetensors", safetensors.torch.save(shard))
        manifest = {"format": FORMAT, **archive.manifest, "files": files}
        manifest["sha256"] = _manifest_digest(manifest)
        add(MANIFEST, json.dumps(manifest, indent=1, allow_nan=False).encode() + b"\n", MAX_MANIFEST_BYTES)


class _Members:
    """The files beside the manifest. Zipping an unzipped archive again often puts them in a folder."""

    def __init__(self, zipped: zipfile.ZipFile) -> None:
        self._zipped = zipped
        members = {member.filename.replace("\\", "/"): member for member in zipped.infolist()}
        folders = [name.removesuffix(MANIFEST) for name in members if name.rpartition("/")[2] == MANIFEST]
        if len(folders) != 1:
            raise FxdnnError(f"it is a zip file with {len(folders) or 'no'} {MANIFEST}, and so no saved model")
        self._members = {name.removeprefix(folders[0]): members[name] for name in members}

    def size(self, name: str) -> int:
        if name not in self._members:
            raise FxdnnError(f"{name[:100]} is missing")
        return self._members[name].file_size

    def data(self, name: str) -> bytes:
        size = self.size(name)
        with self._zipped.open(self._members[name]) as stream:
            # Without a size, all that the data expands to would be read before the stated size is applied.
            return stream.read(size + 1)

    def text(self, name: str, limit: int) -> str:
        """With a byte-order mark dropped, and `\\n` for every line end."""
        _within(limit, self.size(name), name)
        return io.TextIOWrapper(io.BytesIO(self.data(name)), encoding="utf-8-sig").read()


def _require_digest(found: str, expected: object, name: str) -> None:
    if found != expected:
        raise FxdnnError(f"{name} was altered: it does not match its checksum")


def _manifest(members: _Members) -> dict[str, Any]:
    manifest = json.loads(members.text(MANIFEST, MAX_MANIFEST_BYTES))
    format = manifest.get("format") if isinstance(manifest, dict) else None
    if type(format) is not int or format < 1:
        raise FxdnnError(f"its {MANIFEST} has no format number, and so is not that of a saved model")
    if format > FORMAT:
        raise FxdnnError(f"it has format {format}, and this release reads up to {FORMAT}; upgrade fxdnn")
    _require_digest(_manifest_digest(manifest), manifest.get("sha256"), MANIFEST)
    return manifest


def _opened(path: str | os.PathLike[str]) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except OSError as error:
        raise FxdnnError(error.strerror or str(error)) from None
    except zipfile.BadZipFile:
        raise FxdnnError("it is cut short, or is no saved model: it does not end as a zip file does") from None


class Reader:
    """An open archive, of which only the manifest is read and checked so far."""

    def __init__(self, name: str, zipped: zipfile.ZipFile) -> None:
        self.name = name
        with refusing(name, MANIFEST):
            self.status = os.fstat(zipped.fp.fileno())  # type: ignore[union-attr]
            self._members = members = _Members(zipped)
            self.manifest = manifest = _manifest(members)
            self._files = files = dict(manifest.pop("files"))
            self._texts = [file for file in files if not file.endswith(".safetensors")]
            if (programs := max(len(self._texts), len(manifest["programs"]))) > MAX_PROGRAMS:
                raise FxdnnError(f"it has {programs} programs, and the limit is {MAX_PROGRAMS}")
            for file in self._texts:
                _within(MAX_BYTES, members.size(file), file)
            self.nbytes = sum(map(members.size, files))
            require_memory(self.nbytes, "its files")
        del manifest["format"]
        self.digest: str = manifest.pop("sha256")
        """That of the manifest, which holds those of all other files."""

    def texts(self) -> dict[str, str]:
        texts = {}
        for file in self._texts:
            with refusing(self.name, file):
                texts[file] = self._members.text(file, MAX_BYTES)
                _require_digest(_digest(texts[file].encode()), self._files[file], file)
        return texts

    def memories(self) -> Iterator[tuple[str, str, torch.Tensor]]:
        """Each with its file and its name. They are not aligned as every tensor is, which a clone would be."""
        for file in sorted(self._files.keys() - self._texts, key=lambda file: (len(file), file)):
            with refusing(self.name, file), torch.inference_mode(False), torch.device("cpu"):
                _require_digest(_digest(data := self._members.data(file)), self._files[file], file)
                shard = safetensors.torch.load(data)
            del data
            for key in sorted(shard):  # The order of a shard's names is not fixed.
                yield file, key, shard.pop(key)

    def whole(self) -> Archive:
        with torch.inference_mode(False):
            texts = self.texts()
            return Archive(self.name, self.manifest, texts, {key: memory.clone() for _, key, memory in self.memories()})


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[Reader]:
    if not isinstance(path, str | os.PathLike):
        raise FxdnnError(f"load takes the path of a file, not a {type(path).__name__}")
    with refusing(name := os.fspath(path), "its list of files"):
        zipped = _opened(path)
    with zipped:
        yield Reader(name, zipped)


def read(path: str | os.PathLike[str]) -> Archive:
    with reading(path) as reader:
        return reader.whole()
