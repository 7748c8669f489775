"""Runs an encoder on its real tokens alone: as the same ops, on a batch of one text that is all texts in a row.

`axes` says where a tensor has its tokens, and `tokenwise` which ops keep them apart. `inputs` knows what can be
computed ahead. In that, `masks` finds the padding, and `reads` which of it is still needed. `region` proves what can be
packed, and `skip_padding` rewrites that.
"""
