"""An onednn op and its sizes go in, and a call of libdnnl comes out."""
