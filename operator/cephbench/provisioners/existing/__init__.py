"""The provisioner that builds nothing, and finds the way into a Ceph cluster that is already there."""
