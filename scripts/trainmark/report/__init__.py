"""tables -> plots and HTML."""
