"""Ceph's commands, and the pools, placement groups and users that are made with them."""
