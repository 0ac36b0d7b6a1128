"""The series of each resource."""
