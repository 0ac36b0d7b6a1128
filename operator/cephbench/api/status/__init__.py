"""What the operator reports: the status of both resources."""
