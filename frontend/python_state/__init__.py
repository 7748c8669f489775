"""Follows the Python state that a traced model reads and writes, so that no change or effect is lost."""
