"""The engines for RADOS objects."""
