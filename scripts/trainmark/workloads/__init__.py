"""All that differs between the kinds of benchmark."""
