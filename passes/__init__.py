"""The matching engine and the fx-to-fx rewrites."""
