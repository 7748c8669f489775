"""Saved models: `compiled.save` and `fxdnn.load`. docs/saved-models.md describes the format."""
