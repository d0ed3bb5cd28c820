"""The default method, where the target is a number."""
