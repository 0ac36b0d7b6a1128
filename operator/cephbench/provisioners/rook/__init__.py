"""The provisioner that has the installed Rook run Ceph."""
