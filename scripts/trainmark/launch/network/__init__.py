"""The servers through which the ranks of a run find each other, and the network that they use."""
