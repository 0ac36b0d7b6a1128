"""From what a pass has seen to what it should do. Nothing here does I/O or reads a clock."""
