"""Finds problems in a run from its metrics, or in an environment from a short sample of play."""
