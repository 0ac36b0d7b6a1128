"""The rules that raise findings, and what they are given."""
