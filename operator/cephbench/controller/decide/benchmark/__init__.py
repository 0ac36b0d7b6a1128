"""The decision for one pass over a CephBenchmark."""
