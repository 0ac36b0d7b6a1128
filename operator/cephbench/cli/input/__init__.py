"""Reads manifests, settings, exports and resources."""
