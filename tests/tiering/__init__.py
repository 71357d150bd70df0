"""The remote tier, on each kind of store."""
