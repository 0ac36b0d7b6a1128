"""The Ceph options that a user sets."""
