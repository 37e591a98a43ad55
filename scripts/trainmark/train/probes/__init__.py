"""The probes, on PyTorch. Each is a module with a function `measure(rank)`, which every rank calls."""
