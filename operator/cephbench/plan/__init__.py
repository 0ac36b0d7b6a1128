"""From a spec and a look at the cluster to a plan, or to a refusal. Nothing here does I/O."""
