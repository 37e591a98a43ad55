"""The clocks: that of built-in training, and `trainmark.timed`, which needs only the standard library."""
