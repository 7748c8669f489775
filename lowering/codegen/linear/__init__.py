"""The code of a `kernel.linear`."""
