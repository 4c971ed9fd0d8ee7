"""Builds a run from its config. These steps need an agent's class or an environment's spaces."""
