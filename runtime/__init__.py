"""Runs modules: the interpreter, the libdnnl binding, plans and caches."""
