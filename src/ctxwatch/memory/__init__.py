"""Ranking, importance, packs, compression and the graph: pure functions, with no store."""
