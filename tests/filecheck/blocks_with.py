"""Of the AArch64 assembly on standard input, prints each kernel's name and its basic blocks that match a pattern."""

import re
import sys

for block in re.split(r"(?m)^(?=# kernel|\.LBB|// %bb)", sys.stdin.read()):
    if block.startswith("# kernel"):
        print(block.splitlines()[0])
    elif re.search(sys.argv[1], block):
        print(block)
