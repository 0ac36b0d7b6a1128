"""The engines, which make the load of each kind of workload."""
