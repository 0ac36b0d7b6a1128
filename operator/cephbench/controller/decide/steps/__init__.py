"""The steps of an admitted run, from its namespace to its removal."""
