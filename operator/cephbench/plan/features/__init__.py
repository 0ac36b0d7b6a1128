"""What each optional feature asks of the spec, the policy and the nodes."""
