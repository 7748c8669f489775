"""An FX graph goes in. It is recorded on fake tensors, and a module of the fx dialect comes out."""
