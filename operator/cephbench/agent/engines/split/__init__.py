"""One client's load, made by several processes."""
