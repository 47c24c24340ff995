"""Turning what the scorers need into `Evidence`."""
