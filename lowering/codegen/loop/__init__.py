"""The code of a `kernel.loop`: pointwise ops and reductions over rows."""
