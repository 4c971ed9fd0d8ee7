"""Judges a policy without a simulator, on recorded episodes that it did not learn from."""
