"""Writes tables, plans and progress."""
