"""The desktop bar. It draws what a server tells it, and opens no store and no transcript."""
