"""How throughput grows with the number of workers, and why it does not grow more."""
