"""Bringing back what was said or printed earlier."""
