"""The desktop bar. It draws a server's overview, and opens no store and no transcript."""
