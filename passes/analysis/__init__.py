"""Questions that several passes ask of fx ops. Nothing here changes the IR."""
