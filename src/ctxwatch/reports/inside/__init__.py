"""What hooks and the status line say inside an agent. Nothing here opens the store."""
