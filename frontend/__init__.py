"""Captures PyTorch programs and imports them into the fx dialect."""
