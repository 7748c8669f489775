"""The code of `kernel.winograd` and `kernel.depthwise`."""
