"""Inspects, divides and wipes block devices."""
