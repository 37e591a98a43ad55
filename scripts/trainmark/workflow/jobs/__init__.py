"""The programs that the rules start, besides `trainmark.launch` and `trainmark.prepare`."""
