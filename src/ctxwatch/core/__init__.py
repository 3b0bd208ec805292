"""The vocabulary, settings and small files that every other package uses."""
