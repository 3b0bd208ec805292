"""A module is imported only when one of its commands runs, so those in one need the same code."""
