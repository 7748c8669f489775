"""All that generated code knows about a CPU. Code for one `Isa` runs on any CPU, if slowly."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Isa:
    name: str
    lanes: int
    """The f32 elements in a vector register."""
    registers: int
    """How many vector registers there are."""
    dot_products: frozenset[str]
    """The narrow dtypes for which one instruction multiplies neighbouring elements and adds them into 32 bits."""

    def holds(self, rows: int, vectors: int, spare: int = 0) -> bool:
        """Whether a tile of sums fits in the registers, beside a broadcast, its rows' shared vectors and `spare`."""
        return rows * vectors + (vectors if rows > 1 else 1) + 1 + spare <= self.registers


# The dot product of i16 is a form of pmaddwd, and that of i8 is vpdpbusd.
SSE41 = Isa("sse41", 4, 16, frozenset({"i16"}))
AVX2 = Isa("avx2", 8, 16, frozenset({"i16"}))
AVX512 = Isa("avx512", 16, 32, frozenset({"i16"}))
AVX2_VNNI = Isa("avx2_vnni", 8, 16, frozenset({"i16", "i8"}))
AVX512_VNNI = Isa("avx512_vnni", 16, 32, frozenset({"i16", "i8"}))
ISAS = {isa.name: isa for isa in (SSE41, AVX2, AVX512, AVX2_VNNI, AVX512_VNNI)}
IsaName = Literal["sse41", "avx2", "avx512", "avx2_vnni", "avx512_vnni"]
