"""Which media a run uses, and how they are cut into OSDs."""
