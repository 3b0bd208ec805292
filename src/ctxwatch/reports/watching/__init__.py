"""What live views show, and what a server keeps at hand for them."""
