"""Keeps what `@prepare` made of the weights, and notices when they change."""
