"""Reads, sets and restores a node's kernel settings."""
