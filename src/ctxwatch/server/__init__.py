"""The dashboard's server. `hosting` is light to import, and loads the rest when it must."""
