"""Copies runs to a team's store."""
