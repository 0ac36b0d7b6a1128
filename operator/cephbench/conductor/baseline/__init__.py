"""The conductor of a baseline. It runs before Ceph does, and knows only the probes."""
