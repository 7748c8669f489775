"""The rows of the table of micro-kernels: `portable` ones, and those of `x86` and `arm`.

Only those two modules name an architecture's instructions. `micro_kernels` joins the rows, and makes tiles of them.
"""
