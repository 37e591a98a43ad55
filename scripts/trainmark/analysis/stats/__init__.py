"""Means, ratios and their intervals."""
