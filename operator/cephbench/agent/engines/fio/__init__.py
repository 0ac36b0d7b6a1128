"""Runs fio inside the shared window."""
