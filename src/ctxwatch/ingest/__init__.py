"""Getting events into the store."""
