"""Imported fx goes in, and fx with fewer and cheaper ops comes out."""
