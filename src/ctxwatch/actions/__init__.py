"""What a user changes: forgetting, pruning, importing, sharing and pinning."""
