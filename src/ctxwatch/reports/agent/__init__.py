"""What an agent asks about its own run."""
