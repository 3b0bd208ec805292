"""Watches the model calls of a Python program from inside it."""
