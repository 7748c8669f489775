"""Runs a bufferized function: plans each shape once, and issues its calls as a flat list."""
