"""How each dtype is held in memory and in registers.

Registers hold f16 and bf16 as f32, and small integers as i32, always with a value that the dtype can hold.
"""

from fxdnn.dialects.native.builder import Value, compact

STORAGE = {"bool": "i8", "ui8": "i8", "bf16": "i16"} | {k: k for k in ("i8", "i16", "i32", "i64", "f16", "f32", "f64")}
REGISTER = {"bool": "i1", "i64": "i64", "f64": "f64"}
REGISTER |= dict.fromkeys(("ui8", "i8", "i16", "i32"), "i32") | dict.fromkeys(("f16", "bf16", "f32"), "f32")


@compact
def unpack(stored: Value, dtype: str) -> Value:
    if dtype == "bool":
        return stored.ne(0)
    if dtype == "bf16":
        return (stored.to("i32", unsigned=True) << 16).bitcast("f32")
    return stored.to(REGISTER[dtype], unsigned=dtype == "ui8")


@compact
def pack(value: Value, dtype: str) -> Value:
    """What to store for a value that is already rounded to the dtype."""
    if dtype == "bf16":
        return (value.bitcast("i32") >> 16).to("i16")
    return value.to(STORAGE[dtype], unsigned=True)


@compact
def convert(value: Value, dtype: str) -> Value:
    """Casts any register to a dtype as PyTorch does: floats round to even, and integers wrap."""
    if dtype == "bool":
        return value if value.kind == "i1" else value.ne(0)
    value = (value.to("i32", unsigned=True) if value.kind == "i1" else value).to(REGISTER[dtype])
    if dtype == "bf16":
        word = value.bitcast("i32")
        rounded = (word + 0x7FFF + ((word >> 16) & 1)) & -0x10000
        return value.eq(value).select(rounded, 0x7FC00000).bitcast("f32")
    return unpack(pack(value, dtype), dtype)
