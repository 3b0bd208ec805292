"""Pure functions of a run's events."""
