"""What an agent asks about its own run, and the runs that it reports itself."""
