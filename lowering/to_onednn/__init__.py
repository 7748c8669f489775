"""Lowers fx ops and their tails to oneDNN's primitives."""
