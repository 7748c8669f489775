"""A build goes in, and what `explain()` returns comes out: rows, tables and drawings."""
