"""Ranking text for a query. Pure functions."""
