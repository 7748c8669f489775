"""All that generated code knows about a CPU. LLVM picks the instructions, so code for one `Isa` runs on any CPU."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Isa:
    name: str
    lanes: int
    """The f32 elements in a vector register."""
    registers: int
    """How many vector registers there are."""
    dot_products: frozenset[str]
    """The narrow dtypes for which one instruction multiplies neighbouring elements and adds them into 32 bits."""

    def holds(self, rows: int, vectors: int) -> bool:
        """Whether a tile of sums fits in the registers, beside a broadcast and the vectors that its rows share."""
        return rows * vectors + (vectors if rows > 1 else 1) + 1 <= self.registers


# The dot product of each is a form of pmaddwd.
SSE41 = Isa("sse41", 4, 16, frozenset({"i16"}))
AVX2 = Isa("avx2", 8, 16, frozenset({"i16"}))
AVX512 = Isa("avx512", 16, 32, frozenset({"i16"}))
ISAS = {isa.name: isa for isa in (SSE41, AVX2, AVX512)}
