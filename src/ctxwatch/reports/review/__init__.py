"""Where the money went across runs, and what to change."""
