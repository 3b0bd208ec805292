"""Alerts: what causes one, what it says, and how it reaches a person."""
