"""Decides when ops run: in which order, which only once in `@prepare`, and which as a shared function."""
