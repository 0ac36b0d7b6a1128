"""Pure arithmetic: from samples to trials, and from trials to rows."""
