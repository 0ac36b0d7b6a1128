"""The agent: makes load, or reads device counters, on the conductor's orders."""
