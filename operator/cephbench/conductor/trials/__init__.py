"""Runs the trials, and makes their records."""
