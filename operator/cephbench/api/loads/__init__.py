"""Parts of a load that specs, results and orders share."""
