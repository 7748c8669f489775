"""Ops, types, attributes, verifiers and the effects analysis."""
