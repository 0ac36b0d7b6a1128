"""The I/O of a pass over a CephBenchmarkCampaign."""
