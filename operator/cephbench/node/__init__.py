"""The program that inspects, prepares and releases the media of one node. It alone writes to devices by itself."""
