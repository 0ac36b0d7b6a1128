"""The reasons to refuse a spec."""
