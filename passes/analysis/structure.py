"""When two ops, or two regions, are the same computation."""

from collections.abc import Hashable

from xdsl.ir import Operation, Region, SSAValue

from fxdnn.dialects.support.blocks import PHASE


def op_key(op: Operation) -> Hashable:
    """Equal for ops that compute the same from the same operands. Names, locations and phases do not count."""
    return (
        op.name,
        frozenset(op.properties.items()),
        frozenset(item for item in op.attributes.items() if item[0] != PHASE),
        op.operand_types,
        op.result_types,
        tuple(map(region_key, op.regions)),
    )


def region_key(region: Region) -> Hashable:
    """Equal for regions with the same ops in the same order. A value from outside equals only itself."""
    numbers: dict[SSAValue, int] = {}
    key: list[Hashable] = []
    for block in region.blocks:
        key.append(tuple(block.arg_types))
        for value in (*block.args, *(result for op in block.ops for result in op.results)):
            numbers[value] = len(numbers)
        key += [(op_key(op), tuple(numbers.get(value, value) for value in op.operands)) for op in block.ops]
    return tuple(key)
