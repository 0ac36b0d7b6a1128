"""The Kubernetes objects that a run has under every provisioner, as pure functions of its plan."""
