"""The store: the only place that knows SQL.

Queries keep to what SQLite and PostgreSQL both accept. What differs is in the modules named so.
"""
