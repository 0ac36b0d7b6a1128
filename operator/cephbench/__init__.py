"""Benchmark Ceph on Kubernetes with one kubectl apply."""

__version__ = "0.2.0"
