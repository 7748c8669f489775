"""Single ops go in, and groups that will run as one primitive or kernel come out."""
