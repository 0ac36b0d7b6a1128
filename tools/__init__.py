"""Generators for the files that are derived from the models and the chart."""
