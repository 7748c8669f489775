"""From fx to oneDNN primitives and generated kernels, with their layouts and buffers."""
