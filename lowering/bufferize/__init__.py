"""From functions on tensors to flat ones on buffers: `flatten` inlines, `placement` decides, `bufferize` writes."""
