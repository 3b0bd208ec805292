"""What is happening now, for views that stay open."""
