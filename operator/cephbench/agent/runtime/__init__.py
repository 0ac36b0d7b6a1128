"""The agent as a process: it polls the conductor and runs one step at a time."""
