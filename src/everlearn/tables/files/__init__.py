"""Reading files in blocks, and writing results."""
