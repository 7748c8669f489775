"""Rules and patterns go in. The driver finds their matches, settles overlaps, and rewrites the module."""
