"""`trainmark time`: measures commands as the user's shell would run them, without a config."""
