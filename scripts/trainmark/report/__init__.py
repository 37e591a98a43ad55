"""What analysis has decided -> plots, HTML and Markdown."""
