"""ContextPulse's sessions, runs and shapes."""
