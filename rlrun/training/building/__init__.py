"""Builds a run from its config: what needs an agent's class or an environment's spaces."""
