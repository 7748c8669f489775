"""Compares random programs with eager: see docs/testing.md."""
