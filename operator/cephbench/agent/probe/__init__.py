"""The probe: the agent of a baseline, which loads a node's raw media and its links."""
