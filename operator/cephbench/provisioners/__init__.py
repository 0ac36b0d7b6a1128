"""The ways in which a run comes by its Ceph cluster. No code outside tells them apart by name."""
