"""Comparisons and expectations: from rows to verdicts."""
