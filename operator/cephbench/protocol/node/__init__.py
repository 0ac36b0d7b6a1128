"""The operator's orders to the Jobs and pods that handle a node, and their reports."""
