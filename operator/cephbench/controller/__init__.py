"""The operator. Each pass over a resource observes, decides, acts, writes status once and emits events."""
