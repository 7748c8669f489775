"""`fxdnn-opt`: IR text goes in, passes run, and IR text comes out."""
