"""Rules, which are xDSL's rewrite patterns, and a driver that settles their overlaps before it applies them."""
