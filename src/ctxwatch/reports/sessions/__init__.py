"""Runs as sessions of messages, which an agent fills, searches and compresses."""
