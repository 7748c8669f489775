"""What `fxdnn info` says about this installation and this machine."""

import os
import platform
from collections.abc import Iterator
from importlib.metadata import version

import llvmlite.binding as llvm

from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.extensions import describe, load_extensions
from fxdnn.runtime.jit.compiler import host_features, host_isa
from fxdnn.runtime.onednn.dnnl import library
from fxdnn.runtime.openmp import team_size

_VECTOR_FEATURES = ("sse4", "avx", "fma", "f16c", "amx", "neon", "sve", "bf16", "i8mm", "dotprod")
_SETTINGS = ("FXDNN_", "ONEDNN_", "DNNL_", "OMP_", "GOMP_", "KMP_", "LD_PRELOAD")


def _libdnnl() -> str:
    try:
        found = library()
    except FxdnnError as error:
        return str(error)
    return "none" if found is None else f"{'.'.join(map(str, found.version))} ({found.path})"


def host_facts() -> Iterator[tuple[str, str]]:
    yield from ((package, version(package)) for package in ("fxdnn", "torch", "xdsl", "llvmlite"))
    yield "Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}"
    yield "libdnnl", _libdnnl()
    isa, features = host_isa(), host_features()
    yield "CPU", f"{llvm.get_host_cpu_name()}, {os.cpu_count()} logical cores, {team_size()} threads in use"
    yield (
        "features",
        " ".join(name for name in sorted(features) if features[name] and name.startswith(_VECTOR_FEATURES)),
    )
    yield "kernels", f"{32 * isa.lanes}-bit vectors ({isa.name}), LLVM {'.'.join(map(str, llvm.llvm_version_info))}"
    settings = [f"{name}={value}" for name, value in sorted(os.environ.items()) if name.startswith(_SETTINGS)]
    yield "environment", " ".join(settings) or "defaults"
    yield "extensions", "; ".join(describe(found.entry_point) for found in load_extensions()) or "none"
