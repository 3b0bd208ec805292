"""What runs inside an agent's client: its hooks and its status line."""
