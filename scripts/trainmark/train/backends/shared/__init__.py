"""What all backends must agree on, and what they would otherwise each write for themselves."""
