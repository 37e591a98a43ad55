"""How a config says what to read from a log: its own patterns, or a known format."""
