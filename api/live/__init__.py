"""What `fxdnn.compile` returns while it has the model at hand.

`model` traces it for one example, and again when it changes. `forms` keeps one of those for each form of a call.
For a module, `stand_in` passes all but its calls on to it, and `eager` watches its other methods.
"""
