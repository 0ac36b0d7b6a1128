"""Readers of what other tools print."""
