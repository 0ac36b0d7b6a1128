"""The arithmetic of a window: counts, rates, histograms and their stability."""
