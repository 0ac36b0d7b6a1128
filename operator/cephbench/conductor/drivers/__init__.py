"""What each kind of workload needs from Ceph."""
