"""From a campaign's spec to its configurations and its times."""
