"""The conductor as a process: its agents, its records, its waits and its errors."""
