"""From a connection to a cluster that is ready for the first trial."""
