"""What the operator shows to Prometheus. It all follows from the API server, so a restart loses none of it."""
