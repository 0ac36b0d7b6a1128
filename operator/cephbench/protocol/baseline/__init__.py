"""The orders and answers of a baseline, which measures disks and links with no Ceph."""
