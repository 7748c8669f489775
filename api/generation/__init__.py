"""`generate` of a compiled model of transformers. It is imported only for such a model.

`driver` stands in for the model in transformers' `generate`, and `loop`, with `steps` and `choosing`, for its greedy
search and sampling. `forward` sorts each call into one of the `forms`, finds its `programs`, and keeps the `kv_cache`.
`tracing` makes a program from the model's own `forward`.
"""
