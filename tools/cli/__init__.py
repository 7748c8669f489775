"""`fxdnn`: imports, compiles, runs, explains and times a model."""
