"""What stands in for a large cluster and its agents around a real conductor."""
