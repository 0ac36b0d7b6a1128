"""The Kubernetes objects of a run, as pure functions of its plan."""
