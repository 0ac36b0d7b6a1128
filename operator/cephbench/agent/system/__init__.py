"""Reads processes, cgroups and the host, and starts child processes."""
