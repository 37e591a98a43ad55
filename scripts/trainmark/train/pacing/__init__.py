"""The clocks: that of built-in training, and `trainmark.timed`. They need only the standard library."""
