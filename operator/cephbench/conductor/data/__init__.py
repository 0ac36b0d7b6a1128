"""The data that trials work on: its size, its prefill and its removal."""
