"""Compiles LLVM assembly for this CPU, and links it to PyTorch's OpenMP runtime."""

import ctypes
import os
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from weakref import WeakValueDictionary, finalize

import llvmlite.binding as llvm
import torch

from fxdnn.dialects.kernel.isa import ISAS, Isa
from fxdnn.dialects.native.assembly import assembly as spelled
from fxdnn.dialects.native.basic_blocks import flattened
from fxdnn.dialects.native.builder import Function
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.runtime import disk_cache
from fxdnn.runtime.jit import team
from fxdnn.runtime.jit.any_cpu import parsed, with_stand_ins

# For each limit that ONEDNN_MAX_CPU_ISA can set, the prefixes of the features that it turns off.
_BEYOND_AVX2 = ("avx512", "avx10", "amx", "evex")
_BEYOND_AVX = (*_BEYOND_AVX2, "avx2", "avxvnni", "avxifma", "avxneconvert", "fma", "f16c", "vaes", "sha512", "sm")
_LIMITS = {
    "AVX512_CORE": ("avx512vnni", "avxvnni"),
    **dict.fromkeys(("AVX2_VNNI", "AVX2_VNNI_2"), _BEYOND_AVX2),
    "AVX2": (*_BEYOND_AVX2, "avxvnni"),
    "AVX": _BEYOND_AVX,
    "SSE41": (*_BEYOND_AVX, "avx", "vpclmulqdq", "xop"),
}
_ARM_FEATURES = {"dotprod": "dot", "i8mm": "i8mm", "bf16": "bf16"}
"""LLVM's names and PyTorch's. LLVM asks the system for none of these: it goes by the CPU's model, if it knows that."""

_LOCK = threading.Lock()


@cache
def host_features() -> dict[str, bool]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features, capabilities = dict(llvm.get_host_cpu_features()), torch.cpu.get_capabilities()
    if capabilities["architecture"] == "arm64":
        features |= {"neon": True, **{ours: bool(capabilities[theirs]) for ours, theirs in _ARM_FEATURES.items()}}
    return features


def _features() -> dict[str, bool]:
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA", "")
    off = _LIMITS.get(limit.upper(), ())
    return {name: present and not name.startswith(off) for name, present in host_features().items()}


def host_isa() -> Isa:
    """The widest that may be used."""
    features = _features()
    isa = next((isa for isa in reversed(ISAS.values()) if all(map(features.get, isa.features))), ISAS["sse41"])
    return replace(isa, cache=torch.cpu.get_capabilities().get("l2_cache_size") or isa.cache)


def host_lanes() -> int:
    return host_isa().lanes


def machine() -> str:
    """All that machine code depends on besides its text: LLVM, the CPU, and the features that may be used."""
    return f"{llvm.llvm_version_info} {llvm.get_process_triple()} {llvm.get_host_cpu_name()} {_switches(_features())}"


def _present(features: dict[str, bool]) -> frozenset[str]:
    return frozenset(name for name, present in features.items() if present)


def _switches(features: dict[str, bool]) -> str:
    return ",".join(sorted(f"+{name}" if present else f"-{name}" for name, present in features.items()))


@cache
def _load_half_conversions() -> None:
    """Without F16C, LLVM converts f16 by calls. It would abort the process if it could not find them."""
    try:
        ctypes.CDLL("libgcc_s.so.1")["__extendhfsf2"]
        llvm.load_library_permanently("libgcc_s.so.1")
    except (OSError, AttributeError):
        raise FxdnnError("f16 kernels need a CPU with F16C, or libgcc 12; pass generated_kernels=False") from None


def _release(engine: llvm.ExecutionEngine, context: llvm.ContextRef) -> None:
    """In this order, which the garbage collector would not keep."""
    engine.close()
    context.close()


class Code:
    """Machine code, which is freed with this object."""

    def __init__(self, assembly: str, features: dict[str, bool], imports: Mapping[str, int]) -> None:
        """`imports` has the addresses of the functions that it may call."""
        key = f"{machine()}\n{assembly}"
        stored = disk_cache.load(key)
        # A context of its own lets the types and constants go with the code.
        context = llvm.create_context()
        # These are all that linking stored machine code takes, which spares parsing its text.
        declarations = "".join(f"declare void @{name}()\n" for name in imports)
        module = parsed(declarations if stored else with_stand_ins(assembly, _present(features)), context)
        external = [f for f in module.functions if f.is_declaration and not f.name.startswith("llvm.")]
        if unknown := [f.name for f in external if f.name not in imports]:
            raise FxdnnError(f"the code calls '{unknown[0]}', which is not defined")
        if features.get("f16c") is False and "half" in assembly:
            _load_half_conversions()
        target = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            cpu=llvm.get_host_cpu_name(), features=_switches(features), opt=2, jit=True
        )
        self._engine = llvm.create_mcjit_compiler(module, target)
        made: list[bytes] = []
        # The engine asks once for each module, and this one is its only one.
        self._engine.set_object_cache(lambda _, code: made.append(code), lambda _: stored)
        for function in external:
            self._engine.add_global_mapping(function, imports[function.name])
        self._engine.finalize_object()
        finalize(self, _release, self._engine, context).atexit = False
        stored = None
        if made:
            disk_cache.store(key, made.pop())

    def address(self, name: str) -> int:
        return self._engine.get_function_address(name)

    def function(self, name: str) -> Callable[..., int]:
        """A function from one pointer to a status. It releases the GIL, and is valid while this object lives."""
        return ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)(self.address(name))


@cache
def _team() -> Code:
    return Code(team.assembly(), _features(), team.imports())


_COMPILED: WeakValueDictionary[tuple[str, frozenset[str]], Code] = WeakValueDictionary()


def compile_assembly(assembly: str) -> Code:
    """Equal text shares its code for as long as anyone holds it."""
    features = _features()
    key = (assembly, _present(features))
    with _LOCK:
        code = _COMPILED.get(key)
        if code is None:
            imports = {name: _team().address(own) for name, own in team.EXPORTS.items()}
            code = _COMPILED[key] = Code(assembly, features, imports)
    return code


def compile_functions(*functions: Function) -> Code:
    return compile_assembly(spelled(flattened(*functions)))
