"""Converts between an outside environment's own spaces and those that agents see."""
