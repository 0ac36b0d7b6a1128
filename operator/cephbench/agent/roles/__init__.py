"""The jobs that an agent can have."""
