"""A call of what `fxdnn.compile` or `fxdnn.load` returned: its arguments go in, and the executable for them comes out.

`model` remembers each choice among a model's `specialization`s. `traced` makes more of them while the model is at hand.
"""
