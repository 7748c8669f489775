"""How often calls found a plan, and how often a graph was compiled."""

from dataclasses import dataclass, replace


@dataclass
class CacheInfo:
    hits: int = 0
    """Calls that found a plan for their shapes."""
    misses: int = 0
    """Calls that made one."""
    compilations: int = 0
    """Graphs that went through the passes."""
    reused: int = 0
    """Graphs that the disk cache had ready."""


counts = CacheInfo()


def cache_info() -> CacheInfo:
    """The counts so far, over all of this process's models and both entry points."""
    return replace(counts)
