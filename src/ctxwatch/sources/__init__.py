"""Other programs' sessions: finding them and reading their events, with no store."""
