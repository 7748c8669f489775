"""From fx to MLIR's own dialects, for other compilers.

`convert` is the pass, and `memory` turns writes into values. `pointwise`, `indexing`, `layers` and `recurrent` hold the
conversions. They write through `builder`, which makes tensors; below it are `sizes`, `scalars` and `functions`.
"""
