"""The conductor: waits for Ceph, makes the pools, walks the plan and publishes each trial."""
