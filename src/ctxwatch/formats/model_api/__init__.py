"""Requests and answers of the providers' APIs, turned into events."""
