"""An imported module and options go in, and what an earlier process compiled of them comes out.

`keys` says what a result depends on, `encoding` makes plain data of IR, `builds` keeps a compilation's parts,
`prepared` the packed weights, and `traces` what `generate` traced.
"""
