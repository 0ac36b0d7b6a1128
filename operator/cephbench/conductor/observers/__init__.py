"""What is read from Ceph and from the meters around a window."""
