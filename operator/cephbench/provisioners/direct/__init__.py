"""The provisioner that runs Ceph as plain pods."""
