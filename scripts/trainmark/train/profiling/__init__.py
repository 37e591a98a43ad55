"""Profiles some steps of a PyTorch program after its timed part, to tell where their time goes."""
