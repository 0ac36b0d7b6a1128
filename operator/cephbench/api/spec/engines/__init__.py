"""The layers that a workload can load. Each model names its operations and its axes."""
