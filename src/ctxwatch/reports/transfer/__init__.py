"""Runs leaving the store for a file or a team, and coming back."""
