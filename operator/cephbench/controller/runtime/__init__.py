"""What both kinds of pass use: the work queue, stored state and Events."""
