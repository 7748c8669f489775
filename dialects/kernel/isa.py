"""All that generated code knows about a CPU. Code for one `Isa` runs on any CPU, if slowly."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Isa:
    name: str
    architecture: Literal["x86_64", "aarch64"]
    lanes: int
    """The f32 elements in a vector register."""
    registers: int
    """How many vector registers there are."""
    dot_products: tuple[str, ...]
    """The narrow dtypes for which one instruction multiplies neighbouring elements and adds them into 32 bits."""
    matrix_products: tuple[str, ...]
    """Those for which one instruction does that for two rows and two columns."""
    features: tuple[str, ...]
    """What a CPU must have for this to be its own, in LLVM's words."""
    cpu: str
    """LLVM's name of a typical one, for which `fxdnn-opt -t asm` compiles."""
    cache: int = field(default=1 << 20, compare=False)
    """The bytes of a core's second-level cache, which only schedules heed. The host's entry has its CPU's."""

    @property
    def indexes_lanes(self) -> bool:
        """Whether a multiplication can take a factor from one lane of a register, which spares a broadcast."""
        return self.architecture == "aarch64"

    def holds(self, rows: int, vectors: int, spare: int = 0) -> bool:
        """Whether a tile of sums fits in the registers, beside the factors of a step and `spare`."""
        # A broadcast and the rows' shared vectors, or a register for each row and the vectors that LLVM loads ahead.
        factors = rows + 4 if self.indexes_lanes else (vectors if rows > 1 else 1) + 1
        return rows * vectors + factors + spare <= self.registers


_SSE = ("sse2", "ssse3", "sse4.1")
_AVX2, _AVX512, _DOT = (*_SSE, "avx2"), (*_SSE, "avx2", "avx512bw"), ("neon", "dotprod")
ISAS = {
    isa.name: isa
    for isa in (
        Isa("sse41", "x86_64", 4, 16, ("i16",), (), _SSE, "nehalem"),
        Isa("avx2", "x86_64", 8, 16, ("i16",), (), _AVX2, "znver3"),
        Isa("avx2_vnni", "x86_64", 8, 16, ("i16", "i8"), (), (*_AVX2, "avxvnni"), "alderlake"),
        Isa("avx512", "x86_64", 16, 32, ("i16",), (), _AVX512, "skylake-avx512"),
        Isa("avx512_vnni", "x86_64", 16, 32, ("i16", "i8"), (), (*_AVX512, "avx512vnni"), "znver4"),
        Isa("neon", "aarch64", 4, 32, (), (), ("neon",), "cortex-a72"),
        Isa("neon_dot", "aarch64", 4, 32, ("i8",), (), _DOT, "neoverse-n1"),
        Isa("neon_i8mm", "aarch64", 4, 32, ("i8",), ("i8",), (*_DOT, "i8mm"), "neoverse-v1"),
        Isa("neon_bf16", "aarch64", 4, 32, ("i8",), ("i8", "bf16"), (*_DOT, "i8mm", "bf16"), "neoverse-v2"),
    )
}
"""Of those that a CPU can have, a later one is better."""
IsaName = Literal["sse41", "avx2", "avx2_vnni", "avx512", "avx512_vnni", "neon", "neon_dot", "neon_i8mm", "neon_bf16"]
