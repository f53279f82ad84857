"""Feature streams."""
