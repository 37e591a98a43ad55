"""log + patterns -> numbers."""
